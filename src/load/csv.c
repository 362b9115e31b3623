#include "load/csv.h"

#include "load/text_file.h"

#include <endian.h>

typedef char bytes16 __attribute__((vector_size(16)));

/* Finds the bytes that can end a field, 32 at a time. Short fields then take no reading at all. */
struct scanner {
    const char *block;
    uint32_t marks; /* a bit for each such byte of the block that is yet to be given out */
    char wanted;    /* besides the line ends */
};

enum { BLOCK_SIZE = 32 };

static inline uint32_t mark_half(const char *at, char wanted)
{
    const uint64_t high_bits = UINT64_C(0x8080808080808080);
    const uint64_t gather = UINT64_C(0x0002040810204081);
    bytes16 bytes;
    memcpy(&bytes, at, sizeof bytes);
    bytes = (bytes16)((bytes == wanted) | (bytes == '\n') | (bytes == '\r'));
    uint64_t words[2];
    memcpy(words, &bytes, sizeof words);
    return (uint32_t)((le64toh(words[0]) & high_bits) * gather >> 56 |
                      (le64toh(words[1]) & high_bits) * gather >> 56 << 8);
}

static inline struct scanner scan_from(const char *at, char wanted)
{
    return (struct scanner){at, mark_half(at, wanted) | mark_half(at + 16, wanted) << 16, wanted};
}

static inline const char *next_mark(struct scanner *scanner)
{
    while (!scanner->marks)
        *scanner = scan_from(scanner->block + BLOCK_SIZE, scanner->wanted);
    const char *found = scanner->block + __builtin_ctz(scanner->marks);
    scanner->marks &= scanner->marks - 1;
    return found;
}

/* Returns the closing quote, or NULL. */
static const char *find_closing_quote(const char *at, const char *end, struct csv_record *record)
{
    for (struct scanner scanner = scan_from(at, '"'); (at = next_mark(&scanner)) < end;) {
        if (*at != '"') {
            record->lines += is_line_end(at);
        } else if (at[1] == '"') {
            record->escaped = true;
            next_mark(&scanner);
        } else {
            return at;
        }
    }
    return NULL;
}

enum csv_result csv_split(struct csv_dialect dialect, struct slice text, bool ended,
                          struct csv_record *record)
{
    const char *at = text.data;
    const char *end = text.data + text.size;
    record->lines = 0;
    record->escaped = record->lacks_space = record->has_space = false;
    size_t count = 0;
    struct scanner scanner = scan_from(at, dialect.delimiter);
    for (;; at++) {
        if (count == MOST_COLUMNS)
            return CSV_TOO_WIDE;
        if (dialect.spaced && count > 0) {
            record->has_space |= *at == ' ';
            record->lacks_space |= *at != dialect.delimiter && !strchr(" \"\r\n", *at);
            at += *at == ' ';
        }
        const char *start = at;
        if (*at == '"' && dialect.quotes) {
            at = find_closing_quote(++start, end, record);
            if (!at)
                return CSV_CUT_SHORT;
            record->fields[count++] = (struct field){FIELD_BARE, {start, (size_t)(at - start)}};
            for (at++; *at == ' ' && dialect.delimiter != ' ';)
                at++;
            scanner = scan_from(at + 1, dialect.delimiter);
        } else {
            at = next_mark(&scanner);
            record->fields[count++] =
                (struct field){at > start ? FIELD_BARE : FIELD_NULL, {start, (size_t)(at - start)}};
        }
        if (*at != dialect.delimiter)
            break;
    }
    if (*at != '\n' && *at != '\r')
        return CSV_STRAY_QUOTE;
    at += *at == '\r' && at[1] == '\n';
    if (at >= end && !ended)
        return CSV_CUT_SHORT;
    record->count = count;
    record->size = MINIMUM((size_t)(at + 1 - text.data), text.size);
    record->lines++;
    return CSV_RECORD;
}

void csv_unescape(struct csv_record *record, char *text)
{
    for (size_t i = 0; i < record->count; i++) {
        struct slice *bytes = &record->fields[i].bytes;
        char *start = text + (bytes->data - text);
        if (start == text || start[-1] != '"')
            continue;
        char *out = start;
        for (struct slice rest = *bytes; rest.size > 0;) {
            size_t size = MINIMUM(slice_find(rest, '"') + 1, rest.size);
            out = (char *)memmove(out, rest.data, size) + size;
            rest = slice_from(rest, size + 1);
        }
        bytes->size = (size_t)(out - start);
    }
    record->escaped = false;
}

bool csv_is_blank(const struct csv_record *record)
{
    for (size_t i = 0; i < record->count; i++) {
        struct field field = record->fields[i];
        if (field.kind != FIELD_NULL &&
            (field.bytes.size == 0 || (unsigned char)field.bytes.data[0] > ' ' ||
             slice_trim(field.bytes).size > 0))
            return false;
    }
    return true;
}
