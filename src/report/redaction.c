#include "report/model.h"

#include "base/escape.h"

static void add_secret(struct report *report, struct slice secret)
{
    for (size_t i = 0; i < report->secret_count; i++)
        if (slice_equal(report->secrets[i], secret))
            return;
    *ARENA_PUSH(report->arena, report->secrets, report->secret_count) =
        arena_copy(report->arena, secret);
}

void report_redact(struct report *report, struct slice secret)
{
    if (!secret.size)
        return;
    add_secret(report, secret);
    struct buffer quoted = {0};
    escape_json(&quoted, secret);
    add_secret(report, slice_first(slice_from(buffer_slice(&quoted), 1), quoted.size - 2));
    buffer_free(&quoted);
}

static size_t longest_secret_at(const struct report *report, struct slice text)
{
    size_t longest = 0;
    for (size_t i = 0; i < report->secret_count; i++) {
        struct slice secret = report->secrets[i];
        if (secret.data[0] == text.data[0] && slice_equal(slice_first(text, secret.size), secret))
            longest = MAXIMUM(longest, secret.size);
    }
    return longest;
}

/* Secrets that overlap go as one, or the end of the second would be left. */
static void append_redacted(struct buffer *out, const struct report *report, struct slice text)
{
    for (size_t at = 0, hidden_until = 0; at < text.size; at++) {
        size_t size = longest_secret_at(report, slice_from(text, at));
        if (at >= hidden_until)
            buffer_append(out, size ? SLICE(REDACTED) : slice_make(text.data + at, 1));
        hidden_until = MAXIMUM(hidden_until, at + size);
    }
}

void report_put(struct buffer *out, const struct report *report, struct slice text,
                void (*escape)(struct buffer *, struct slice))
{
    struct buffer clean = {0};
    if (report->secret_count)
        append_redacted(&clean, report, text);
    escape(out, report->secret_count ? buffer_slice(&clean) : text);
    buffer_free(&clean);
}

const char *report_hide(const struct report *report, struct slice text, struct arena *arena)
{
    struct buffer clean = {0};
    append_redacted(&clean, report, text);
    return arena_take(arena, &clean).data;
}

void report_clean_error(const struct report *report, struct error *error)
{
    error_write(error, "%s", report_hide(report, slice_of(error->message), report->arena));
}
