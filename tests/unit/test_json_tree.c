#include "json/pointer.h"
#include "json/read.h"
#include "json/write.h"
#include "json/yaml.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct arena arena;
static struct error error;

static struct json *json(const char *text)
{
    return json_read(slice_of(text), "in", &arena, &error);
}

static struct json *yaml(const char *text)
{
    return json_read_yaml(slice_of(text), "in", &arena, &error);
}

static const char *text_of(const struct json *value)
{
    struct buffer out = {0};
    json_write(&out, value);
    const char *text = arena_text(&arena, buffer_slice(&out));
    buffer_free(&out);
    return text;
}

static void assert_refused(const struct json *value, const char *start)
{
    assert_null(value);
    if (!slice_starts_with(slice_of(error.message), start))
        fail_msg("%s", error.message);
}

static const char *nested(size_t depth)
{
    char *text = arena_array(&arena, 2 * depth + 1, 1);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    return text;
}

static void errors_and_values_know_their_line(void **state)
{
    assert_int_equal(json_get(json("{\n\"a\":1,\n\"b\":\n2}"), "b")->line, 3);
    assert_int_equal(json_get(yaml("a: 1\nb:\n  - 2"), "b")->line, 2);
    assert_refused(json("[1,\n2,\n]"), "in:3: expected a JSON value");
    assert_refused(json("\xff\xfe{"), "in:1: the text is UTF-16");
    assert_refused(yaml("a: 1\nb: 2\na: 3"), "in:3: \"a\" is already set on line 1");
    assert_refused(yaml("é:\n\t- 1"), "in:2: YAML does not allow a tab");
    assert_refused(yaml("a:\u00a0x\nb: 1"), "in:1: this line has a no-break space");
    assert_refused(yaml("a: 1\nb: caf\xe9 noir\n"), "in:2: ");
    assert_refused(yaml("a: 1\n---\nb: 2"), "in:2: a second YAML document");
}

static void depth_is_limited(void **state)
{
    assert_non_null(json(nested(JSON_MOST_DEPTH)));
    assert_non_null(yaml(nested(JSON_MOST_DEPTH)));
    assert_refused(json(nested(JSON_MOST_DEPTH + 1)), "in:1: the JSON is nested");
    assert_refused(yaml(nested(JSON_MOST_DEPTH + 1)), "in:1: the YAML is nested");
    assert_refused(yaml(arena_format(&arena, "a: &a %s\nb: [*a]", nested(JSON_MOST_DEPTH - 1))),
                   "in:2: the YAML is nested");
}

static void aliases_cannot_explode_or_loop(void **state)
{
    const char *text = "k0: &k0 [x, x]\n";
    for (int i = 1; i < 40; i++)
        text = arena_format(&arena, "%sk%d: &k%d [*k%d, *k%d]\n", text, i, i, i - 1, i - 1);
    assert_refused(yaml(text), "in:19: aliases expand");
    assert_refused(yaml("&a [*a]"), "in:1: this alias names no finished anchor");
}

static void yaml_guesses_no_types(void **state)
{
    assert_string_equal(text_of(yaml("[no, 010, 1.50, '1', 2026-01-02, ~, True]")),
                        "[\"no\",\"010\",1.50,\"1\",\"2026-01-02\",null,true]");
    assert_string_equal(text_of(yaml("200: ok\nnull: x")), "{\"200\":\"ok\",\"null\":\"x\"}");
    assert_string_equal(text_of(yaml("# nothing")), "null");
}

static void every_cut_of_a_value_asks_for_more(void **state)
{
    static const char *const texts[] = {"{\"é😀\\ud83d\\ude00\": [true, null, -1.5e3]}\n", "125\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct slice whole = slice_of(texts[i]);
        for (size_t size = 0; size < whole.size - 1; size++) {
            struct json_reader cut = {slice_first(whole, size), 1, .more_follows = true};
            assert_null(json_read_front(&cut, &arena));
            assert_true(cut.truncated);
            assert_int_equal(cut.rest.size, size);
        }
        struct json_reader reader = {whole, 1, .more_follows = true};
        assert_non_null(json_read_front(&reader, &arena));
        assert_true(slice_is(reader.rest, "\n"));
    }
}

static void values_can_be_limited(void **state)
{
    struct json_reader fits = {SLICE("[1,2]"), .most_values = 3};
    struct json_reader over = {SLICE("[1,2,3]"), .most_values = 3};
    assert_non_null(json_read_rest(&fits, &arena));
    assert_null(json_read_rest(&over, &arena));
    assert_true(over.too_large);
}

static void pointers_find_values(void **state)
{
    static const char *const cases[][2] = {
        {"/a~1b/1", "8"},   {"/~0", "2"},       {"/", "3"},
        {"/a~1b/01", NULL}, {"/a~1b/2", NULL},  {"/a~1b/-", NULL},
        {"/~0/x", NULL},    {"/a~1b/-0", NULL}, {"~0", NULL},
    };
    const struct json *root = json("{\"a/b\":[7,8],\"~\":2,\"\":3}");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(json_equal(json_find(root, slice_of(cases[i][0])),
                               cases[i][1] ? json(cases[i][1]) : NULL));
    assert_ptr_equal(json_find(root, SLICE("")), root);
    assert_false(json_pointer_is_valid(SLICE("/a~2")));
}

static void equality_ignores_only_the_order_of_members(void **state)
{
    assert_true(json_equal(json("{\"a\":[1],\"b\":\"A\"}"), json("{\"b\":\"\\u0041\",\"a\":[1]}")));
    assert_false(json_equal(json("[1,2]"), json("[2,1]")));
    assert_false(json_equal(json("1"), json("1.0")));
    assert_false(json_equal(json("1"), json("\"1\"")));
    assert_int_equal(json_find_duplicate(json("[{\"a\":1,\"b\":2,\n\"a\":1}]"), &arena)->line, 2);
    assert_null(json_find_duplicate(json("{\"a\":{\"a\":1}}"), &arena));
}

static void a_copy_changes_alone(void **state)
{
    const struct json *original = json("{\"a\":1,\"b\":[2],\"c\":3}");
    struct json *copy = json_copy(&arena, original);
    json_set(copy, SLICE("a"), json_make_integer(&arena, -5));
    json_append(json_get(copy, "b"), json_make(&arena, JSON_STRING, SLICE("x")));
    assert_string_equal(text_of(copy), "{\"a\":-5,\"b\":[2,\"x\"],\"c\":3}");
    assert_string_equal(text_of(original), "{\"a\":1,\"b\":[2],\"c\":3}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_and_values_know_their_line),
        cmocka_unit_test(depth_is_limited),
        cmocka_unit_test(aliases_cannot_explode_or_loop),
        cmocka_unit_test(yaml_guesses_no_types),
        cmocka_unit_test(every_cut_of_a_value_asks_for_more),
        cmocka_unit_test(values_can_be_limited),
        cmocka_unit_test(pointers_find_values),
        cmocka_unit_test(equality_ignores_only_the_order_of_members),
        cmocka_unit_test(a_copy_changes_alone),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
