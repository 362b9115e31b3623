#include "lock/voter.h"

#include "base/clock.h"

#include <stdlib.h>
#include <time.h>

bool voter_open(struct voter *voter, const char *url, struct error *error)
{
    *voter = (struct voter){location_name(url), strdup(url)};
    for (size_t i = 0; i < VOTER_LINES; i++)
        pthread_mutex_init(&voter->lines[i].busy, NULL);
    if (!voter->url)
        return error_set(error, "out of memory");
    voter->lines[0].redis = redis_open(url, error);
    return voter->lines[0].redis || error_prefix(error, "store %s", voter->name.text);
}

void voter_close(struct voter *voter)
{
    for (size_t i = 0; i < VOTER_LINES; i++) {
        redis_close(voter->lines[i].redis);
        pthread_mutex_destroy(&voter->lines[i].busy);
    }
    free(voter->url);
}

/* Waiting behind other threads that are stuck on this server counts as its silence. */
static struct line *take_line(struct voter *voter, int64_t patience, struct error *error)
{
    for (struct line *line = voter->lines; line < voter->lines + VOTER_LINES; line++)
        if (pthread_mutex_trylock(&line->busy) == 0)
            return line;
    struct line *line = &voter->lines[voter->queued++ % VOTER_LINES];
    int64_t limit = clock_wall() + patience;
    struct timespec until = {.tv_sec = limit / SECOND, .tv_nsec = limit % SECOND * 1000000};
    if (pthread_mutex_timedlock(&line->busy, &until) == 0)
        return line;
    error_write(error, "no answer within %s", duration_words(patience).text);
    return NULL;
}

static enum choice ask(struct redis *redis, struct vote *vote)
{
    redis_set_patience(redis, vote->patience);
    if (!redis_ready(redis, &vote->error) || !redis_run(redis, &vote->call, 1, &vote->error))
        return redis_was_refused(redis) ? VOTE_REFUSED : VOTE_SILENT;
    const redisReply *reply = vote->call.reply;
    bool agreed = reply->type == REDIS_REPLY_INTEGER && reply->integer >= 0;
    vote->number = (uint64_t)reply->integer;
    snprintf(vote->identity.text, sizeof vote->identity.text, "%s", redis_identity(redis));
    freeReplyObject(vote->call.reply);
    return agreed ? VOTE_YES : VOTE_NO;
}

void voter_cast(void *argument)
{
    struct vote *vote = argument;
    vote->choice = VOTE_SILENT;
    struct line *line = take_line(vote->voter, vote->patience, &vote->error);
    if (!line)
        return;
    if (!line->redis)
        line->redis = redis_open(vote->voter->url, &vote->error);
    if (line->redis)
        vote->choice = ask(line->redis, vote);
    pthread_mutex_unlock(&line->busy);
}
