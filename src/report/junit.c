#include "report/model.h"

#include "base/escape.h"

static void put_case(struct buffer *out, const struct report_entry *entry)
{
    static const char *const elements[] = {
        [REPORT_UNTESTED] = "skipped", [REPORT_FAIL] = "failure"};
    const struct report *report = entry->report;
    const char *element =
        elements[report->result == REPORT_PLANNED ? REPORT_UNTESTED : entry->status];
    buffer_format(out, "    <testcase classname=\"idem %s\" name=\"", report->command);
    report_put(out, report, slice_of(entry->title), escape_markup);
    buffer_format(out, "\">\n      <%s", element ? element : "system-out");
    buffer_append_text(out, element ? " message=\"" : ">");
    buffer_format(out, "%s: ", entry->verdict);
    report_put(out, report, slice_of(entry->summary), escape_markup);
    buffer_append_text(out, element ? "\">" : "\n");
    struct buffer details = {0};
    report_details_as_text(&details, entry, true, false);
    escape_markup(out, buffer_slice(&details));
    buffer_free(&details);
    buffer_format(out, "</%s>\n    </testcase>\n", element ? element : "system-out");
}

/* The entries of an inconclusive check may all have passed, and must not look like a success. */
static void put_doubt(struct buffer *out, const struct report *report)
{
    buffer_format(out,
                  "    <testcase classname=\"idem %s\" name=\"result\">\n"
                  "      <error message=\"inconclusive: ",
                  report->command);
    report_put(out, report, slice_of(report->summary), escape_markup);
    buffer_append_text(out, "\"/>\n    </testcase>\n");
}

void report_as_junit(struct buffer *out, const struct report *report)
{
    size_t errors = report->result == REPORT_INCONCLUSIVE;
    size_t skipped = report->result == REPORT_PLANNED ? report->entry_count
                                                      : report_count(report, REPORT_UNTESTED);
    buffer_format(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                  "  <testsuite tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\""
                  " name=\"idem %s: ",
                  report->entry_count + errors, report_count(report, REPORT_FAIL), errors, skipped,
                  report->command);
    report_put(out, report, slice_of(report->subject), escape_markup);
    buffer_append_text(out, "\">\n");
    for (size_t i = 0; i < report->entry_count; i++)
        put_case(out, report->entries[i]);
    if (errors)
        put_doubt(out, report);
    buffer_append_text(out, "  </testsuite>\n</testsuites>\n");
}
