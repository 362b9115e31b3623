#include "load/name.h"

#include <locale.h>
#include <stdlib.h>
#include <wctype.h>

const char *name_fold(struct slice name, struct arena *arena)
{
    char *text = arena_text(arena, slice_trim(name));
    bool is_ascii = true;
    for (char *at = text; *at; at++) {
        *at = ascii_lower(*at);
        is_ascii &= (unsigned char)*at < 0x80;
    }
    locale_t unicode = is_ascii ? NULL : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!unicode)
        return text;
    locale_t before = uselocale(unicode);
    wchar_t *wide = arena_array(arena, name.size + 1, sizeof *wide);
    if (mbstowcs(wide, text, name.size + 1) != (size_t)-1) {
        for (wchar_t *at = wide; *at; at++)
            *at = (wchar_t)towlower((wint_t)*at);
        text = arena_array(arena, 2 * name.size + 1, 1);
        wcstombs(text, wide, 2 * name.size);
    }
    uselocale(before);
    freelocale(unicode);
    return text;
}

bool assignment_split(const char *text, struct arena *arena, const char **column,
                      struct slice *value)
{
    *value = slice_of(text);
    *column = arena_text(arena, slice_cut(value, '='));
    return strchr(text, '=') != NULL;
}

void name_append_listed(struct buffer *out, const char *name, size_t index, size_t count)
{
    enum { MOST_SHOWN = 20 };
    if (index < MOST_SHOWN)
        buffer_format(out, "%s\"%.40s\"", index ? ", " : "", name);
    else if (index == MOST_SHOWN)
        buffer_format(out, " and %zu more", count - MOST_SHOWN);
}
