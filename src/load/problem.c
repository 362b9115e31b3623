#include "load/problem.h"

#include "load/number.h"

#include <stdio.h>

struct words value_words(struct slice text)
{
    struct words words;
    struct slice shown = slice_shorten(text, sizeof words.text - sizeof "...");
    snprintf(words.text, sizeof words.text, "%.*s%s", SLICE_ARGS(shown),
             shown.size < text.size ? "..." : "");
    return words;
}

const char *advice_on_date(struct slice text)
{
    struct written_instant time;
    bool day_first = instant_read(text, DATE_DAY_FIRST, &time);
    bool month_first = instant_read(text, DATE_MONTH_FIRST, &time);
    if (day_first && month_first)
        return "say whether the day or the month comes first, with --date-order dmy or mdy";
    if (day_first || month_first)
        return day_first ? "if the day comes first, pass --date-order dmy"
                         : "if the month comes first, pass --date-order mdy";
    return NULL;
}

const char *advice_on_number(struct slice text)
{
    struct buffer scratch = {0};
    struct number number;
    bool by_comma = number_parse(number_unmark(text, MARK_COMMA, &scratch), &number);
    bool by_point = number_parse(number_unmark(text, MARK_POINT, &scratch), &number);
    buffer_free(&scratch);
    if (by_comma && by_point)
        return "pass --decimal-mark comma if that is a decimal comma, or --decimal-mark point if "
               "it separates thousands";
    if (by_comma || by_point)
        return by_comma
                   ? "for a decimal comma, pass --decimal-mark comma"
                   : "for a decimal point and commas between thousands, pass --decimal-mark point";
    return NULL;
}

/* The TYPE of a --type that lets the column alter the value, or NULL. */
static const char *accepting_type(enum problem problem, const struct type *type)
{
    static const char *const by_kind[TYPE_OTHER] = {[TYPE_DATE] = "date",
                                                    [TYPE_TIMESTAMP] = "timestamp",
                                                    [TYPE_TIMESTAMPTZ] = "timestamptz",
                                                    [TYPE_REAL] = "real"};
    static const char *const by_form[FORM_RECORD + 1] = {
        [FORM_CLOCK] = "time", [FORM_ZONED_CLOCK] = "time", [FORM_INTERVAL] = "interval"};
    if (problem >= NOT_WHOLE ||
        (problem == LOSES_DIGITS && !type->on_postgres && type->kind != TYPE_REAL))
        return NULL;
    if (type_number_part(type))
        return accepting_type(problem, type_number_part(type));
    if (type->kind == TYPE_OTHER)
        return by_form[type->form];
    return by_kind[type->kind] ? by_kind[type->kind] : "numeric";
}

static void append_remedy(struct buffer *out, enum problem problem, struct slice value,
                          const struct type *type, const char *column)
{
    const char *advice = problem == NOT_A_NUMBER ? advice_on_number(slice_trim(value))
                         : problem == NOT_A_TIME ? advice_on_date(slice_trim(value))
                                                 : NULL;
    const char *accepting = accepting_type(problem, type);
    if (advice)
        buffer_append_text(out, advice);
    else if (problem <= NOT_A_TRUTH && type->part_count == 0)
        buffer_format(out, "fix the row, or pass --null '%s' if it means no value",
                      value_words(value).text);
    else if (!accepting)
        buffer_append_text(out, "fix the row, or change the column's type");
    else
        buffer_format(out, "change the column's type, or pass --type '%s=%s' to accept that",
                      column, accepting);
    if (problem == NOT_A_NUMBER && !advice && !type->on_postgres && !type->is_chosen)
        buffer_format(out, ", or --type '%s=text' to store it as it is", column);
}

bool problem_fail(enum problem problem, struct slice value, const struct type *type,
                  const char *column, struct error *error)
{
    static const char *const causes[] = {
        [NOT_A_NUMBER] = "is not a number",
        [NOT_A_TIME] = "is not a time such as 2026-06-02 or 2026-06-02T09:30:00Z",
        [NOT_A_CLOCK] = "is not a time of day such as 09:30:00",
        [NOT_A_TRUTH] = "is neither true nor false",
        [LOSES_PADDING] = "would be respelt as a number, with no leading zeros or plus",
        [LOSES_SPELLING] = "would be respelt as a number",
        [LOSES_DIGITS] = "would be rounded",
        [LOSES_TIME] = "would lose its time of day",
        [LOSES_ZONE] = "would lose its time zone",
        [NOT_WHOLE] = "is not a whole number of 64 bits",
        [OUT_OF_RANGE] = "is out of range for it",
        [TOO_LONG] = "is too long for it",
        [HAS_ZERO_BYTE] = "has a zero byte, which PostgreSQL cannot store",
        [REPEATS_MEMBER] = "has two members of one name, and would lose the first",
    };
    struct buffer remedy = {0};
    append_remedy(&remedy, problem, value, type, column);
    error_write(error, "column \"%s\" is %s, and %s\"%s\" %s; %s", column, type->sql,
                type->part_count ? "a part of " : "", value_words(value).text, causes[problem],
                buffer_text(&remedy));
    buffer_free(&remedy);
    return false;
}
