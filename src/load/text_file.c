#include "load/text_file.h"

#include "base/escape.h"
#include "base/task.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { PIECE_SIZE = 1 << 20, LONGEST_CHARACTER = 4 };

struct decoder {
    gzFile file;
    bool reads_ahead; /* not from a pipe, where a read could hold up an error for ever */
    struct buffer window;
    int64_t offset;
    struct task task;
    bool prepared;
    /* The task owns the rest while it runs. */
    const char *encoding;
    iconv_t converter; /* NULL for UTF-8 */
    bool started;
    bool drained;
    struct buffer raw;   /* not yet converted */
    struct buffer piece; /* UTF-8, of which `valid` bytes are checked */
    size_t valid;
    struct error problem; /* what lies after the valid bytes, if it has a message */
};

int64_t count_line_ends(const char *at, const char *end)
{
    int64_t count = 0;
    for (; at < end; at++)
        count += is_line_end(at);
    return count;
}

static void read_raw(struct decoder *decoder, struct buffer *into)
{
    int size = gzread(decoder->file, must(buffer_reserve(into, PIECE_SIZE)), PIECE_SIZE);
    into->size += (size_t)MAXIMUM(size, 0);
    decoder->drained = size < PIECE_SIZE;
    int code = Z_OK;
    gzerror(decoder->file, &code);
    if (code == Z_ERRNO)
        error_write_errno(&decoder->problem, "cannot read on");
    else if (code != Z_OK)
        error_write(&decoder->problem, "the gzip data is %s; fetch the file again",
                    code == Z_BUF_ERROR ? "cut short" : "damaged");
}

/* What to say of a file whose first bytes show that it is no text, or NULL. */
static const char *recognise(struct slice start)
{
    static const char packed[] = "this is compressed, and not by gzip; unpack it, and pipe it in";
    static const char office[] =
        "this is a workbook or a zip archive; save it as CSV, or unpack it";
    static const struct {
        const char *magic;
        const char *message;
    } kinds[] = {
        {"SQLite format 3",
         "this is a SQLite database; to copy rows out of it, name it with --from "
         "and add --query 'SELECT * FROM ...'"},
        {"PK\3\4", office},
        {"\xd0\xcf\x11\xe0", office},
        {"PAR1\x15", "this is Parquet; export it as CSV or JSON Lines"},
        {"PGDMP\1", "this is a dump of PostgreSQL; restore it with pg_restore"},
        {"\x28\xb5\x2f\xfd", packed},
        {"\xfd\x37zXZ", packed},
        {"BZh91AY", packed},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (slice_starts_with(start, kinds[i].magic))
            return kinds[i].message;
    return NULL;
}

static void choose_converter(struct decoder *decoder)
{
    struct slice start = buffer_slice(&decoder->piece);
    if (recognise(start)) {
        error_write(&decoder->problem, "%s", recognise(start));
        buffer_clear(&decoder->piece);
        return;
    }
    if (slice_without_bom(start).size < start.size)
        decoder->encoding = NULL;
    else if (!decoder->encoding &&
             (slice_starts_with(start, "\xff\xfe") || slice_starts_with(start, "\xfe\xff")))
        decoder->encoding = "UTF-16";
    if (!decoder->encoding)
        return;
    iconv_t converter = iconv_open("UTF-8", decoder->encoding);
    if (converter == (iconv_t)-1) {
        error_write(&decoder->problem, "\"%s\" is not an encoding; `iconv -l` lists them",
                    decoder->encoding);
    } else {
        decoder->converter = converter;
        buffer_append(&decoder->raw, start);
    }
    buffer_clear(&decoder->piece);
}

static void convert(struct decoder *decoder)
{
    char *in = decoder->raw.data;
    size_t in_left = decoder->raw.size;
    while (in_left > 0) {
        size_t room = in_left * 2 + 16;
        char *out = must(buffer_reserve(&decoder->piece, room));
        size_t result = iconv(decoder->converter, &in, &in_left, &out, &room);
        decoder->piece.size = (size_t)(out - decoder->piece.data);
        if (result != (size_t)-1 || errno == E2BIG)
            continue;
        if (errno != EINVAL || decoder->drained)
            error_write(&decoder->problem, "the text is not %s; name its encoding with --encoding",
                        decoder->encoding);
        break;
    }
    buffer_consume(&decoder->raw, decoder->raw.size - in_left);
}

/* The length of the start of `text` that is UTF-8 with no zero byte. */
static size_t valid_length(struct slice text)
{
    const uint64_t ones = UINT64_MAX / 255;
    size_t at = 0;
    while (at < text.size) {
        uint64_t words[4];
        if (at + sizeof words <= text.size) {
            memcpy(words, text.data + at, sizeof words);
            uint64_t odd = 0;
            for (size_t i = 0; i < COUNT_OF(words); i++)
                odd |= words[i] | (words[i] - ones);
            if (!(odd & (ones << 7))) {
                at += sizeof words;
                continue;
            }
        }
        for (size_t stop = MINIMUM(at + sizeof words, text.size); at < stop;) {
            unsigned char byte = (unsigned char)text.data[at];
            size_t length = byte < 0x80 ? byte != 0 : utf8_length(slice_from(text, at));
            if (length == 0)
                return at;
            at += length;
        }
    }
    return at;
}

static void check_piece(struct decoder *decoder)
{
    struct slice piece = buffer_slice(&decoder->piece);
    decoder->valid = valid_length(piece);
    size_t rest = piece.size - decoder->valid;
    if (rest == 0 || (rest < LONGEST_CHARACTER && (!decoder->drained || *decoder->problem.message)))
        return;
    unsigned char byte = (unsigned char)piece.data[decoder->valid];
    error_write(&decoder->problem,
                "byte 0x%02X is not UTF-8 text; name the file's encoding, such as --encoding %s",
                byte, byte ? "windows-1252" : "utf-16le");
}

static void prepare_piece(void *argument)
{
    struct decoder *decoder = argument;
    buffer_consume(&decoder->piece, decoder->valid);
    read_raw(decoder, decoder->converter ? &decoder->raw : &decoder->piece);
    if (!decoder->started)
        choose_converter(decoder);
    if (decoder->converter)
        convert(decoder);
    struct slice piece = buffer_slice(&decoder->piece);
    if (!decoder->started)
        buffer_consume(&decoder->piece, piece.size - slice_without_bom(piece).size);
    decoder->started = true;
    check_piece(decoder);
}

static void take_piece(struct text_file *text_file)
{
    struct decoder *decoder = text_file->decoder;
    struct buffer *window = &decoder->window;
    buffer_consume(window, window->size - (size_t)(text_file->end - text_file->at));
    buffer_append(window, slice_make(decoder->piece.data, decoder->valid));
    text_file->end = must(buffer_reserve(window, TEXT_PADDING));
    text_file->at = window->data;
    memset(text_file->end, '\n', TEXT_PADDING);
    decoder->offset = gzoffset(decoder->file);
}

bool text_file_more(struct text_file *text_file, struct error *error)
{
    struct decoder *decoder = text_file->decoder;
    size_t held = (size_t)(text_file->end - text_file->at);
    if (held > LONGEST_RECORD)
        return error_set(error, "%s:%lld: this row is over %s; look for a quote that is not closed",
                         text_file->name, (long long)text_file->line,
                         size_words(LONGEST_RECORD).text);
    if (!decoder->prepared && *decoder->problem.message)
        return error_set(
            error, "%s:%lld: %s", text_file->name,
            (long long)(text_file->line + count_line_ends(text_file->at, text_file->end)),
            decoder->problem.message);
    /* Doubling what is at hand keeps the rescans of a long row linear. */
    bool more;
    do {
        task_wait(&decoder->task);
        if (!decoder->prepared)
            prepare_piece(decoder);
        take_piece(text_file);
        text_file->ended = decoder->drained && !*decoder->problem.message;
        more = !decoder->drained && !*decoder->problem.message;
        decoder->prepared = more && decoder->reads_ahead;
        if (decoder->prepared)
            task_start(&decoder->task, prepare_piece, decoder);
    } while (more && decoder->window.size < MINIMUM(2 * held, (size_t)LONGEST_RECORD));
    return true;
}

bool text_file_open(struct text_file *text_file, const char *path, const char *encoding,
                    struct error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    struct decoder *decoder = must(calloc(1, sizeof *decoder));
    *text_file =
        (struct text_file){.name = is_stdin ? "stdin" : path, .line = 1, .decoder = decoder};
    int descriptor = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_errno(error, "cannot read %s", text_file->name);
    decoder->file = must(gzdopen(descriptor, "rb"));
    gzbuffer(decoder->file, 64 << 10);
    decoder->encoding = encoding;
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_errno(error, "cannot read %s", text_file->name);
    if (S_ISDIR(status.st_mode))
        return error_set(error, "%s is a folder; name the files in it", text_file->name);
    decoder->reads_ahead = S_ISREG(status.st_mode);
    return text_file_more(text_file, error);
}

int64_t text_file_offset(const struct text_file *text_file)
{
    return text_file->decoder->offset;
}

void text_file_close(struct text_file *text_file)
{
    struct decoder *decoder = text_file->decoder;
    task_wait(&decoder->task);
    if (decoder->file)
        gzclose(decoder->file);
    if (decoder->converter)
        iconv_close(decoder->converter);
    buffer_free(&decoder->window);
    buffer_free(&decoder->raw);
    buffer_free(&decoder->piece);
    free(decoder);
}
