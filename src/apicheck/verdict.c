#include "apicheck/verdict.h"

#include "apicheck/keys.h"
#include "apicheck/reading.h"
#include "apicheck/retry.h"
#include "base/clock.h"

#include <math.h>

struct ruling {
    enum verdict verdict;
    struct reason reason;
};

static struct ruling pass(enum verdict verdict, const char *summary)
{
    return (struct ruling){verdict, .reason = {.summary = summary}};
}

static struct ruling rule_on_read(struct hearing *hearing)
{
    enum result result = read_trial(hearing);
    if (result == RESULT_HELD)
        return pass(VERDICT_SAFE, "reading changes nothing");
    return (struct ruling){result == RESULT_BROKEN ? VERDICT_UNSAFE : VERDICT_INCONCLUSIVE,
                           .reason = hearing->reason};
}

static void note_if_not_raced(struct hearing *hearing, struct retry_outcome outcome)
{
    if (!outcome.was_raced)
        finding_note(hearing->finding,
                     "it was not raced, since no later request had a visible "
                     "effect; if it needs a new resource each time, add the POST for that");
}

/* `plain` is how the request fared without a key. */
static struct ruling rule_with_key(struct hearing *hearing, struct retry_outcome plain)
{
    struct arena *arena = hearing->finding->arena;
    const char *header = hearing->endpoint->key_header;
    struct reason plain_reason = hearing->reason;
    hearing->keyed = true;
    struct retry_outcome keyed = retry_trials(hearing);
    if (keyed.result == RESULT_HELD && key_trials(hearing, plain.repeats_act) == RESULT_BROKEN)
        keyed.result = RESULT_BROKEN;

    if (plain.result == RESULT_BROKEN && keyed.result != RESULT_HELD &&
        (keyed.repeats_act || keyed.result == RESULT_UNSHOWN || !plain.repeats_act)) {
        if (keyed.result == RESULT_BROKEN)
            plain_reason.summary =
                arena_format(arena, "%s; %s does not help", plain_reason.summary, header);
        return (struct ruling){VERDICT_UNSAFE, .reason = plain_reason};
    }
    if (plain.names_another && keyed.result != RESULT_HELD && !hearing->endpoint->key_is_promised)
        return (struct ruling){VERDICT_INCONCLUSIVE, .reason = plain_reason};
    if (keyed.result == RESULT_BROKEN)
        return (struct ruling){VERDICT_UNSAFE, .reason = hearing->reason};
    if (plain.result == RESULT_HELD)
        return pass(VERDICT_IDEMPOTENT, "it acts once, however it is repeated");
    if (keyed.result == RESULT_UNSHOWN)
        return (struct ruling){VERDICT_INCONCLUSIVE,
                               keyed.was_refused ? plain_reason : hearing->reason};
    /* A race may be missed by luck, so a key cures one only if the server shows that it heeds it.
     */
    bool is_heeded = keyed.says_replayed || (keyed.repeats_alike && !plain.repeats_alike);
    if (plain.result == RESULT_BROKEN && !plain.repeats_act && !(keyed.was_raced && is_heeded))
        return (struct ruling){VERDICT_UNSAFE, .reason = plain_reason};
    note_if_not_raced(hearing, keyed);
    return pass(VERDICT_KEYED, arena_format(arena, "it acts once with %s, and %s", header,
                                            plain.was_refused ? "is refused without it"
                                                              : "can act twice without it"));
}

static struct ruling rule_on_write(struct hearing *hearing)
{
    struct retry_outcome plain = retry_trials(hearing);
    if (plain.result == RESULT_UNSHOWN && !plain.was_refused && !plain.names_another)
        return (struct ruling){VERDICT_INCONCLUSIVE, .reason = hearing->reason};
    if (plain.result != RESULT_HELD)
        return rule_with_key(hearing, plain);
    note_if_not_raced(hearing, plain);
    if (hearing->endpoint->key_is_promised && plain.was_raced)
        return rule_with_key(hearing, plain);
    return pass(VERDICT_IDEMPOTENT, plain.was_raced ? "it acts once, however it is repeated"
                                                    : "a retry changes nothing more");
}

static void note_noise(struct finding *finding, const struct noise *noise)
{
    enum { MOST_NAMED = 5 };
    struct buffer places = {0};
    size_t count = 0;
    for (size_t i = 0; i < noise->count; i++) {
        const char *place = strrchr(noise->places[i].place, '\n') + 1;
        if (isinf(noise->places[i].slack) && count++ < MOST_NAMED)
            buffer_format(&places, "%s%s", count > 1 ? ", " : "", *place ? place : "a whole view");
    }
    const char *text = arena_take(finding->arena, &places).data;
    if (count)
        finding_note(finding, "left out, since they move on their own: %s%s", text,
                     count > MOST_NAMED ? " and more" : "");
}

static struct ruling hear(struct checker *checker, const struct endpoint *endpoint,
                          const struct example *example, struct finding *finding)
{
    struct hearing hearing = {
        checker, endpoint, example, finding,
        .noise = {&checker->arena, .ignored = &checker->settings->ignore, .since = clock_steady()}};
    struct ruling ruling = endpoint->is_read ? rule_on_read(&hearing) : rule_on_write(&hearing);
    if (ruling.verdict != VERDICT_UNSAFE && !endpoint->is_read)
        note_noise(finding, &hearing.noise);
    return ruling;
}

struct finding verdict_reach(struct checker *checker, const struct endpoint *endpoint)
{
    const struct operation *operation = endpoint->operation;
    struct finding finding = {&checker->arena, .reason = {.summary = endpoint->obstacle},
                              .answers = json_make(&checker->arena, JSON_OBJECT, SLICE(""))};
    struct ruling rulings[SPEC_MOST_EXAMPLES] = {0};
    for (size_t i = 0; i < operation->example_count && !endpoint->obstacle; i++) {
        const struct example *example = &operation->examples[i];
        /* An optional field, such as external_id, may be all that keeps a POST from acting twice.
         */
        bool is_spare = i && example->is_minimal && rulings[i - 1].verdict != VERDICT_INCONCLUSIVE;
        if (finding.verdict == VERDICT_UNSAFE || (is_spare && !endpoint_is(endpoint, "POST")))
            continue;
        rulings[i] = hear(checker, endpoint, example, &finding);
        if (i == 0 || rulings[i].verdict > finding.verdict) {
            finding.verdict = rulings[i].verdict;
            finding.reason = rulings[i].reason;
        }
    }
    bool passed = finding.verdict != VERDICT_INCONCLUSIVE && finding.verdict != VERDICT_UNSAFE;
    if (passed && !endpoint->is_read && checker->plan.overview_count > VIEW_MOST_OVERVIEWS)
        finding_note(
            &finding,
            "only the first %d GETs without parameters were read; name others with --observe",
            VIEW_MOST_OVERVIEWS);
    if (passed && operation->has_more_examples)
        finding_note(&finding, "only its first %d bodies were tried; give others with --curl",
                     SPEC_MOST_EXAMPLES);
    for (size_t i = 0; i < operation->example_count && passed; i++)
        if (rulings[i].verdict == VERDICT_INCONCLUSIVE && rulings[i].reason.summary)
            finding_note(&finding, "the body \"%s\" was not judged: %s",
                         operation->examples[i].name, rulings[i].reason.summary);
    return finding;
}
