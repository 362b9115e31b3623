#include "base/instant.h"

#include <time.h>

enum { NANOSECONDS_IN_MILLISECOND = 1000000, SECONDS_IN_DAY = 86400 };

struct scan {
    const char *at;
    const char *end;
};

static bool take(struct scan *scan, char byte)
{
    if (scan->at == scan->end || ascii_lower(*scan->at) != byte)
        return false;
    scan->at++;
    return true;
}

static bool take_word(struct scan *scan, const char *word)
{
    struct scan ahead = *scan;
    for (; *word; word++)
        if (!take(&ahead, *word))
            return false;
    *scan = ahead;
    return true;
}

/* Returns how many digits it took. */
static int take_digits(struct scan *scan, int most, int *value)
{
    int count = 0;
    int sum = 0;
    for (; count < most && scan->at < scan->end && ascii_is_digit(*scan->at); count++)
        sum = sum * 10 + (*scan->at++ - '0');
    *value = sum;
    return count;
}

static bool count_days(int year, int month, int day, int64_t *days)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    enum { DAYS_BEFORE_1970 = 719162 };
    if (year < 1 || month < 1 || month > 12 || day < 1)
        return false;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (day > before[month] - before[month - 1] + (leap && month == 2))
        return false;
    int past = year - 1;
    *days = past * 365 + past / 4 - past / 100 + past / 400 + before[month - 1] +
            (leap && month > 2) + day - 1 - DAYS_BEFORE_1970;
    return true;
}

static bool take_date(struct scan *scan, enum date_order order, int64_t *days)
{
    int first = 0;
    int second = 0;
    int third = 0;
    int width = take_digits(scan, 4, &first);
    if (width == 0 || scan->at == scan->end)
        return false;
    char separator = *scan->at;
    if (ascii_is_digit(separator))
        return take_digits(scan, 2, &second) == 2 && take_digits(scan, 2, &third) == 2 &&
               count_days(first, second, third, days);
    if (separator != '-' && separator != '/' && separator != '.')
        return false;
    scan->at++;
    if (!take_digits(scan, 2, &second) || !take(scan, separator))
        return false;
    if (width == 4)
        return take_digits(scan, 2, &third) && count_days(first, second, third, days);
    if (order == DATE_YEAR_FIRST || take_digits(scan, 4, &third) != 4)
        return false;
    return order == DATE_DAY_FIRST ? count_days(third, second, first, days)
                                   : count_days(third, first, second, days);
}

static bool take_fraction(struct scan *scan, struct written_instant *written)
{
    const char *start = scan->at;
    int value = 0;
    int count = take_digits(scan, 9, &value);
    for (int place = count; place < 9; place++)
        value *= 10;
    written->instant.nanoseconds = value;
    while (scan->at < scan->end && ascii_is_digit(*scan->at))
        scan->at++;
    const char *end = scan->at;
    while (end > start && end[-1] == '0')
        end--;
    written->fraction_digits = (int)(end - start);
    return count > 0;
}

static bool take_half_of_day(struct scan *scan, int *hour)
{
    struct scan ahead = *scan;
    take(&ahead, ' ');
    bool afternoon = take_word(&ahead, "pm");
    if (!afternoon && !take_word(&ahead, "am"))
        return true;
    *scan = ahead;
    if (*hour < 1 || *hour > 12)
        return false;
    *hour = *hour % 12 + (afternoon ? 12 : 0);
    return true;
}

static bool take_time(struct scan *scan, struct written_instant *written)
{
    struct instant *instant = &written->instant;
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_digits(scan, 2, &hour))
        return false;
    bool colons = take(scan, ':');
    if (take_digits(scan, 2, &minute) != 2)
        return false;
    if (colons ? take(scan, ':') : scan->at < scan->end && ascii_is_digit(*scan->at)) {
        if (take_digits(scan, 2, &second) != 2)
            return false;
        if ((take(scan, '.') || take(scan, ',')) && !take_fraction(scan, written))
            return false;
    }
    if (scan->at < scan->end && !take_half_of_day(scan, &hour))
        return false;
    instant->seconds += hour * 3600 + minute * 60 + second;
    bool end_of_day = hour == 24 && minute == 0 && second == 0 && instant->nanoseconds == 0;
    return (hour < 24 || end_of_day) && minute < 60 && second <= 60;
}

static bool take_zone(struct scan *scan, struct instant *instant)
{
    take(scan, ' ');
    if (take(scan, 'z') || take_word(scan, "utc") || take_word(scan, "gmt"))
        return true;
    bool west = take(scan, '-');
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    if (!(west || take(scan, '+')) || take_digits(scan, 2, &hours) != 2)
        return false;
    if ((take(scan, ':') || scan->at < scan->end) && take_digits(scan, 2, &minutes) != 2)
        return false;
    if (take(scan, ':') && take_digits(scan, 2, &seconds) != 2)
        return false;
    int offset = hours * 3600 + minutes * 60 + seconds;
    instant->seconds += west ? offset : -offset;
    return hours < 24 && minutes < 60 && seconds < 60;
}

bool instant_read(struct slice text, enum date_order order, struct written_instant *written)
{
    if (text.size < sizeof "1/2/2026" - 1)
        return false;
    struct scan scan = {text.data, text.data + text.size};
    int64_t days = 0;
    if (!take_date(&scan, order, &days))
        return false;
    *written = (struct written_instant){.instant.seconds = days * SECONDS_IN_DAY};
    written->has_time = take(&scan, 't') || take(&scan, ' ');
    if (written->has_time && !take_time(&scan, written))
        return false;
    written->has_zone = written->has_time && scan.at < scan.end;
    if (written->has_zone && !take_zone(&scan, &written->instant))
        return false;
    return scan.at == scan.end;
}

bool instant_parse(struct slice text, struct instant *instant)
{
    struct written_instant written;
    if (!instant_read(text, DATE_YEAR_FIRST, &written))
        return false;
    *instant = written.instant;
    return true;
}

struct instant instant_from_milliseconds(int64_t wall)
{
    return instant_add((struct instant){0}, wall);
}

int64_t instant_milliseconds(struct instant instant)
{
    return instant.seconds * SECOND + instant.nanoseconds / NANOSECONDS_IN_MILLISECOND;
}

struct instant instant_add(struct instant instant, int64_t milliseconds)
{
    int64_t total = instant_milliseconds(instant) + milliseconds;
    int64_t within = (total % SECOND + SECOND) % SECOND;
    return (struct instant){
        .seconds = (total - within) / SECOND,
        .nanoseconds = (int32_t)within * NANOSECONDS_IN_MILLISECOND +
                       instant.nanoseconds % NANOSECONDS_IN_MILLISECOND,
    };
}

/* Writes `before`, and then at least `width` digits. */
static char *put_number(char *out, char before, int number, int width)
{
    if (before)
        *out++ = before;
    int digits = 1;
    for (int rest = number; rest >= 10; rest /= 10)
        digits++;
    width = MAXIMUM(width, digits);
    for (int i = width; i--; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + width;
}

/* strftime is several times slower, and listings and logs come here for every line. */
struct words instant_words_cut(struct instant instant, int fraction_digits)
{
    struct words words = {0};
    struct tm parts = {0};
    gmtime_r(&(time_t){instant.seconds}, &parts);
    int year = parts.tm_year + 1900;
    char *out =
        year < 0 ? put_number(words.text, '-', -year, 3) : put_number(words.text, 0, year, 4);
    out = put_number(out, '-', parts.tm_mon + 1, 2);
    out = put_number(out, '-', parts.tm_mday, 2);
    out = put_number(out, 'T', parts.tm_hour, 2);
    out = put_number(out, ':', parts.tm_min, 2);
    out = put_number(out, ':', parts.tm_sec, 2);
    put_number(out, '.', instant.nanoseconds, 9);
    memcpy(out + (fraction_digits ? 1 + fraction_digits : 0), "Z", sizeof "Z");
    return words;
}

struct words instant_words(struct instant instant)
{
    int digits = 9;
    for (int32_t rest = instant.nanoseconds; digits && rest % 10 == 0; rest /= 10)
        digits--;
    return instant_words_cut(instant, digits);
}
