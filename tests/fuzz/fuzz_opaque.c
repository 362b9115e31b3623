/* Checks any text as an array of records that hold a range, an interval, a time and JSON. */
#include "load/opaque.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct type bound = type_of_postgres("date");
    struct type fields[] = {
        {TYPE_OTHER, "daterange", true, .form = FORM_RANGE, .parts = &bound, .part_count = 1},
        type_of_postgres("numeric(10,2)"),
        type_of_postgres("interval"),
        type_of_postgres("time(0) with time zone"),
        type_of_postgres("jsonb"),
    };
    struct type record = {TYPE_OTHER,          "record",        true,
                          .form = FORM_RECORD, .parts = fields, .part_count = COUNT_OF(fields)};
    struct type array = {TYPE_OTHER,         "record[]",       true,
                         .form = FORM_ARRAY, .parts = &record, .part_count = 1};
    struct converter converter = {0};
    opaque_check(&converter, slice_make(data, size), &array);
    opaque_check(&converter, slice_make(data, size), &record);
    converter_free(&converter);
    return 0;
}
