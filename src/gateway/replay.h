/* A response as it is stored, and as it is given to a retry. */
#pragma once

#include "base/buffer.h"
#include "core/record.h"
#include "http/message.h"

/* Narrows Accept-Encoding to what a replay can undo: gzip at most. */
void replay_limit_encodings(struct http_message *request, struct arena *arena, bool allow_gzip);

/* Undoes gzip. False if the body is in another encoding, is damaged, or inflates past `limit`. */
bool replay_decode(struct http_message *response, int64_t limit, struct arena *arena);

/* Packs everything but Set-Cookie into `bytes`, at which the result points. */
struct result replay_pack(const struct http_message *response, struct buffer *bytes);

/* Packs all that comes before the body, which the caller appends. */
void replay_pack_head(const struct http_message *response, struct buffer *bytes);

/* The response for `request`, which borrows from the result. False if there is none that the
 * request can take. */
bool replay_unpack(const struct result *result, const struct http_message *request, int64_t limit,
                   struct http_message *response, struct arena *arena);
