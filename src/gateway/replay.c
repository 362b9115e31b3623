#include "gateway/replay.h"

#include "base/pack.h"
#include "json/read.h"

#define ZLIB_CONST
#include <zlib.h>

static bool has_zero_weight(struct slice parameters)
{
    struct slice weight = slice_trim(parameters);
    if (!slice_starts_with_fold(weight, "q=0"))
        return false;
    for (size_t i = strlen("q=0"); i < weight.size; i++)
        if (weight.data[i] != '0' && weight.data[i] != '.')
            return false;
    return true;
}

static bool accepts(const struct http_message *request, struct slice encoding)
{
    bool by_wildcard = false;
    for (size_t i = 0; i < request->header_count; i++) {
        if (!slice_is_fold(request->headers[i].name, "Accept-Encoding"))
            continue;
        for (struct slice rest = request->headers[i].value; rest.size;) {
            struct slice parameters = slice_cut(&rest, ',');
            struct slice name = slice_trim(slice_cut(&parameters, ';'));
            if (slice_equal_fold(name, encoding))
                return !has_zero_weight(parameters);
            if (slice_is(name, "*"))
                by_wildcard = !has_zero_weight(parameters);
        }
    }
    return by_wildcard;
}

void replay_limit_encodings(struct http_message *request, struct arena *arena, bool allow_gzip)
{
    if (!http_header_find(request, "Accept-Encoding"))
        return;
    bool gzip = allow_gzip && accepts(request, SLICE("gzip"));
    http_header_set(request, arena, "Accept-Encoding", gzip ? SLICE("gzip") : SLICE("identity"));
}

static bool gunzip(struct slice packed, int64_t limit, struct buffer *plain)
{
    enum { STEP = 64 * 1024, GZIP_WRAPPER = 16 };
    z_stream stream = {.next_in = (const Bytef *)packed.data, .avail_in = (uInt)packed.size};
    int status = inflateInit2(&stream, MAX_WBITS + GZIP_WRAPPER);
    while (status == Z_OK && (int64_t)plain->size <= limit) {
        stream.next_out = must(buffer_reserve(plain, STEP));
        stream.avail_out = STEP;
        status = inflate(&stream, Z_NO_FLUSH);
        plain->size += STEP - stream.avail_out;
        if (status == Z_STREAM_END && stream.avail_in)
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END && (int64_t)plain->size <= limit;
}

bool replay_decode(struct http_message *response, int64_t limit, struct arena *arena)
{
    struct slice encoding = http_header(response, "Content-Encoding");
    if (!encoding.size || !response->body.size || slice_is_fold(encoding, "identity"))
        return true;
    struct buffer plain = {0};
    bool decoded = slice_is_fold(encoding, "gzip") && gunzip(response->body, limit, &plain);
    if (decoded) {
        response->body = arena_copy(arena, buffer_slice(&plain));
        http_header_remove(response, "Content-Encoding");
    }
    buffer_free(&plain);
    return decoded;
}

static bool is_stored(const struct http_header *header)
{
    return !slice_is_fold(header->name, "Set-Cookie") &&
           !slice_is_fold(header->name, "Content-Length");
}

void replay_pack_head(const struct http_message *response, struct buffer *bytes)
{
    enum { USUAL_BODY = 512 };
    const struct http_header *end = response->headers + response->header_count;
    size_t size = 0;
    for (const struct http_header *header = response->headers; header != end; header++)
        size += is_stored(header) ? header->name.size + header->value.size + strlen(": \r\n") : 0;

    buffer_clear(bytes);
    buffer_reserve(bytes, size + USUAL_BODY);
    pack_number(bytes, size);
    for (const struct http_header *header = response->headers; header != end; header++) {
        if (!is_stored(header))
            continue;
        buffer_append(bytes, header->name);
        buffer_append(bytes, SLICE(": "));
        buffer_append(bytes, header->value);
        buffer_append(bytes, SLICE("\r\n"));
    }
}

struct result replay_pack(const struct http_message *response, struct buffer *bytes)
{
    replay_pack_head(response, bytes);
    buffer_append(bytes, response->body);
    return (struct result){response->status, RECORD_HTTP, buffer_slice(bytes)};
}

static bool unpack_http(struct slice bytes, struct http_message *response, struct arena *arena)
{
    struct unpacker in = {.rest = bytes};
    for (struct slice lines = unpack_field(&in); lines.size;) {
        struct slice value = slice_cut(&lines, '\n');
        struct slice name = slice_cut(&value, ':');
        http_header_add(response, arena, name, slice_trim(value));
    }
    response->body = in.rest;
    return !in.damaged;
}

/* An operator gives only a body. */
static void unpack_bare(struct slice body, struct http_message *response, struct arena *arena)
{
    response->body = body;
    if (body.size)
        http_header_add(response, arena, SLICE("Content-Type"),
                        json_read(body, NULL, arena, NULL) ? SLICE("application/json")
                                                           : SLICE("text/plain; charset=utf-8"));
}

bool replay_unpack(const struct result *result, const struct http_message *request, int64_t limit,
                   struct http_message *response, struct arena *arena)
{
    bool has_status = result->status >= 200 && result->status <= 999;
    *response = (struct http_message){.status = has_status ? (int)result->status : 200};
    if (result->form == RECORD_BYTES)
        unpack_bare(result->bytes, response, arena);
    else if (result->form != RECORD_HTTP || !unpack_http(result->bytes, response, arena))
        return false;
    http_header_set(response, arena, "Idempotent-Replayed", SLICE("true"));
    return accepts(request, http_header(response, "Content-Encoding")) ||
           replay_decode(response, limit, arena);
}
