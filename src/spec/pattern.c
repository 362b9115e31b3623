#include "spec/pattern.h"

#include "spec/operation.h"

struct walk {
    struct slice rest;
    size_t least;
    struct buffer *out;
    bool failed;
};

static bool take(struct walk *walk, const char *prefix)
{
    if (!slice_starts_with(walk->rest, prefix))
        return false;
    walk->rest = slice_from(walk->rest, strlen(prefix));
    return true;
}

static char next(struct walk *walk)
{
    walk->failed |= walk->rest.size == 0;
    char c = (char)(walk->rest.size ? walk->rest.data[0] : 0);
    walk->rest = slice_from(walk->rest, 1);
    return c;
}

/* A character that matches. */
static char read_escape(struct walk *walk, bool *any_letter)
{
    static const char names[] = "dswSDWntr", meanings[] = "1 aaa-\n\t\r";
    char c = next(walk);
    walk->failed |= ascii_is_digit(c) || strchr("pPuxbBk", c) != NULL;
    const char *name = c ? strchr(names, c) : NULL;
    *any_letter |= name && meanings[name - names] == 'a';
    return (char)(name ? meanings[name - names] : c);
}

static char read_class(struct walk *walk, bool *any_letter)
{
    struct slice whole = walk->rest;
    bool negated = take(walk, "^");
    char first = 0;
    while (!walk->failed && !take(walk, "]")) {
        char c = next(walk);
        c = (char)(c == '\\' ? read_escape(walk, any_letter) : c);
        first = (char)(first ? first : c);
    }
    whole.size -= walk->rest.size;
    bool lists_letters = *any_letter || slice_search(whole, SLICE("a-z")) < whole.size;
    *any_letter = lists_letters != negated;
    if (negated && lists_letters)
        return '-';
    return (char)(*any_letter ? 'a' : first == '0' ? '1' : first);
}

static void read_quantifier(struct walk *walk, int64_t *least, int64_t *most)
{
    *least = *most = 1;
    if (take(walk, "?")) {
        *least = *most = 0;
    } else if (take(walk, "*") || take(walk, "+")) {
        *most = PATTERN_MOST_SIZE;
    } else if (take(walk, "{")) {
        struct slice range = slice_cut(&walk->rest, '}');
        bool exact = slice_find(range, ',') == range.size;
        walk->failed |= !slice_to_integer(slice_cut(&range, ','), least);
        if (!slice_to_integer(range, most))
            *most = exact ? *least : PATTERN_MOST_SIZE;
    }
    take(walk, "?");
}

/* Repeats what was written from `start` on. */
static void repeat(struct walk *walk, size_t start, bool any_letter)
{
    int64_t least, most;
    read_quantifier(walk, &least, &most);
    struct buffer *out = walk->out;
    size_t size = out->size - start;
    int64_t count = MINIMUM(MAXIMUM(least, 1), most);
    if (count <= 0) {
        out->size = start;
        return;
    }
    if (any_letter && most >= (int64_t)strlen(SPEC_MARK)) {
        out->size = start;
        buffer_append_text(out, SPEC_MARK);
    }
    for (int64_t made = size ? (int64_t)((out->size - start) / size) : most;
         made < most && (made < count || out->size < walk->least) && !walk->failed; made++) {
        for (size_t i = 0; i < size; i++)
            buffer_append_byte(out, buffer_slice(out).data[start + i]);
        walk->failed = out->size > PATTERN_MOST_SIZE;
    }
}

static void read_alternatives(struct walk *walk, int depth)
{
    size_t first_ends = SIZE_MAX;
    walk->failed |= depth > PATTERN_MOST_DEPTH;
    while (!walk->failed && walk->rest.size && !take(walk, ")")) {
        size_t start = walk->out->size;
        char c = next(walk);
        bool any_letter = c == '.';
        if (c == '|')
            first_ends = MINIMUM(first_ends, start);
        else if (c == '(' && (take(walk, "?:") || !take(walk, "?")))
            read_alternatives(walk, depth + 1);
        else if (c == '(')
            walk->failed = true;
        else if (c == '[')
            buffer_append_byte(walk->out, read_class(walk, &any_letter));
        else if (c == '\\')
            buffer_append_byte(walk->out, read_escape(walk, &any_letter));
        else if (c != '^' && c != '$')
            buffer_append_byte(walk->out, (char)(any_letter ? 'a' : c));
        repeat(walk, start, any_letter);
    }
    walk->out->size = MINIMUM(walk->out->size, first_ends);
}

bool pattern_example(struct slice pattern, size_t least, struct buffer *out)
{
    struct walk walk = {pattern, least, out, pattern.size > PATTERN_MOST_SIZE};
    read_alternatives(&walk, 0);
    return !walk.failed && out->size > 0;
}
