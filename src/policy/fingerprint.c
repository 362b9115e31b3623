#include "policy/fingerprint.h"

#include "policy/multipart.h"
#include "json/pointer.h"

enum body_reading { BODY_BYTES = 'b', BODY_JSON = 'j', BODY_PARTS = 'm' };
enum { MARK_END = ']', MARK_NAME = ':', MARK_IGNORED = '_', MARK_FIELD = '.' };

/* A body has many tiny fields, and a call to SHA-256 for each would cost more than the hashing.
 * Each put_ function takes the end of what is pending, and returns the new end. */
struct stream {
    struct hash hash;
    char pending[4096];

    /* For a JSON body. */
    struct arena *scratch;
    const struct json *ignored[FINGERPRINT_MOST_IGNORED];
    size_t ignored_count;
    bool repeats_name;
};

static char *flush(struct stream *stream, const char *end)
{
    hash_bytes(&stream->hash, slice_make(stream->pending, (size_t)(end - stream->pending)));
    return stream->pending;
}

static inline bool has_room(const struct stream *stream, const char *end, size_t size)
{
    return size <= (size_t)(stream->pending + sizeof stream->pending - end);
}

static inline char *put_byte(struct stream *stream, char *end, char byte)
{
    if (!has_room(stream, end, 1))
        end = flush(stream, end);
    *end = byte;
    return end + 1;
}

static inline char *put_size(struct stream *stream, char *end, char mark, size_t size)
{
    end = put_byte(stream, end, mark);
    for (; size >= 0x80; size >>= 7)
        end = put_byte(stream, end, (char)(0x80 | (size & 0x7f)));
    return put_byte(stream, end, (char)size);
}

static inline char *put(struct stream *stream, char *end, char mark, struct slice field)
{
    end = put_size(stream, end, mark, field.size);
    if (has_room(stream, end, field.size))
        return field.size ? mempcpy(end, field.data, field.size) : end;
    end = flush(stream, end);
    hash_bytes(&stream->hash, field);
    return end;
}

static char *put_folded(struct stream *stream, char *end, struct slice field)
{
    end = put_size(stream, end, MARK_FIELD, field.size);
    for (size_t i = 0; i < field.size; i++)
        end = put_byte(stream, end, ascii_lower(field.data[i]));
    return end;
}

static inline bool is_ignored(const struct stream *stream, const struct json *value)
{
    for (size_t i = 0; i < stream->ignored_count; i++)
        if (stream->ignored[i] == value)
            return true;
    return false;
}

static char *put_members(struct stream *stream, char *end, const struct json *object);
static char *put_items(struct stream *stream, char *end, const struct json *array);

static inline char *put_value(struct stream *stream, char *end, const struct json *value)
{
    static const char marks[] = {[JSON_NULL] = 'z',   [JSON_BOOLEAN] = 't', [JSON_NUMBER] = 'n',
                                 [JSON_STRING] = 's', [JSON_ARRAY] = 'a',   [JSON_OBJECT] = 'o'};
    if (value->type != JSON_ARRAY && value->type != JSON_OBJECT)
        return put(stream, end, marks[value->type], value->text);
    end = put_byte(stream, end, marks[value->type]);
    end = (value->type == JSON_ARRAY ? put_items : put_members)(stream, end, value);
    return put_byte(stream, end, MARK_END);
}

static char *put_members(struct stream *stream, char *end, const struct json *object)
{
    const struct json **members = json_sorted_members(object, stream->scratch);
    for (size_t i = 0; i < object->count; i++) {
        if (i && slice_equal(members[i - 1]->name, members[i]->name))
            stream->repeats_name = true;
        if (is_ignored(stream, members[i]))
            continue;
        end = put(stream, end, MARK_NAME, members[i]->name);
        end = put_value(stream, end, members[i]);
    }
    return end;
}

static char *put_items(struct stream *stream, char *end, const struct json *array)
{
    for (const struct json *item = array->first; item; item = item->next)
        end = is_ignored(stream, item) ? put_byte(stream, end, MARK_IGNORED)
                                       : put_value(stream, end, item);
    return end;
}

static bool is_json(struct slice media_type)
{
    struct slice suffix = slice_from(media_type, media_type.size - MINIMUM(media_type.size, 5));
    return slice_is_fold(suffix, "/json") || slice_is_fold(suffix, "+json") ||
           slice_starts_with_fold(media_type, "application/x-amz-json");
}

/* NULL if the body is not JSON, or an object repeats a name: servers disagree on what that means.
 */
static char *put_json(struct stream *stream, char *end, struct subject *subject,
                      const struct option_list *ignored)
{
    const struct json *root = subject_json(subject);
    if (!root)
        return NULL;
    stream->scratch = subject->scratch;
    stream->repeats_name = false;
    stream->ignored_count = ignored->count;
    CHECK(ignored->count <= FINGERPRINT_MOST_IGNORED);
    for (size_t i = 0; i < ignored->count; i++)
        stream->ignored[i] = json_find(root, slice_of(ignored->items[i]));
    end = put_value(stream, put_byte(stream, end, BODY_JSON), root);
    return stream->repeats_name ? NULL : end;
}

/* NULL if the body is not whole. */
static char *put_parts(struct stream *stream, char *end, struct subject *subject)
{
    struct multipart multipart;
    if (!multipart_begin(&multipart, subject->request, subject->scratch))
        return NULL;
    end = put(stream, end, BODY_PARTS, slice_trim(multipart.preamble));
    for (struct slice part; multipart_next(&multipart, &part);)
        end = put(stream, end, MARK_FIELD, part);
    return multipart.complete ? put(stream, end, MARK_END, slice_trim(multipart.rest)) : NULL;
}

/* Without the port, which differs between two gateways on one store. */
static struct slice host_name(const struct http_message *request)
{
    struct slice host = http_header(request, "Host");
    bool bracketed = slice_starts_with(host, "[");
    return slice_first(host, slice_find(host, bracketed ? ']' : ':'));
}

/* Starts the stream anew, with all but the body. */
static char *begin(struct stream *stream, const struct http_message *request,
                   struct slice media_type)
{
    hash_begin(&stream->hash);
    char *end = put(stream, stream->pending, MARK_FIELD, request->method);
    end = put_folded(stream, end, host_name(request));
    end = put(stream, end, MARK_FIELD, http_path(request));
    end = put(stream, end, MARK_FIELD, http_query(request));
    return put_folded(stream, end, media_type);
}

struct digest fingerprint_of(struct subject *subject, const struct option_list *ignored)
{
    const struct http_message *request = subject->request;
    struct slice media_type = http_media_type(request);
    struct stream stream;
    char *end = NULL;
    if (is_json(media_type))
        end = put_json(&stream, begin(&stream, request, media_type), subject, ignored);
    else if (slice_starts_with_fold(media_type, "multipart/"))
        end = put_parts(&stream, begin(&stream, request, media_type), subject);
    if (!end)
        end = put(&stream, begin(&stream, request, media_type), BODY_BYTES, request->body);
    flush(&stream, end);
    return hash_end(&stream.hash);
}
