/** The types of `datetime`, and time zones. */
#include "unwinder/cpython/repr/repr_forms.h"

// After the object's header. The fields of a date or a time are packed, high byte first.
enum { HAS_ZONE = 8, PACKED_FIELDS = 9, DATE_SIZE = 4, CLOCK_SIZE = 6 };
enum { TIME_ZONE = 16, DATETIME_ZONE = 24 };
enum { DELTA_FIELDS = 8 };
enum { TIMEZONE_OFFSET = 0, TIMEZONE_NAME = 8, ZONE_INFO_KEY = 0 };
enum { SECONDS_PER_DAY = 86400, MICROSECONDS = 1000000, MAX_DAYS = 999999999 };

static void open_call(struct printer *printer, const struct object_type *type)
{
    printer_name(printer, type->name);
    buffer_putc(printer->out, '(');
}

static bool read_body(struct cpython *py, uint64_t object, int offset, void *ret, size_t size)
{
    return target_read(py->target, object + py->at.object_sizeof + offset, ret, size);
}

static bool print_day(struct printer *printer, uint64_t object)
{
    uint8_t bytes[DATE_SIZE];
    if (!read_body(printer->py, object, PACKED_FIELDS, bytes, sizeof(bytes)))
        return false;
    int year = bytes[0] << 8 | bytes[1], month = bytes[2], day = bytes[3];
    buffer_printf(printer->out, "%d, %d, %d", year, month, day);
    return year >= 1 && year <= 9999 && month >= 1 && month <= 12 && day >= 1 && day <= 31;
}

/** `*fold` tells the second of two equal times, on the night that clocks go back. */
static bool print_clock(struct printer *printer, uint64_t object, int offset, bool *fold)
{
    uint8_t bytes[CLOCK_SIZE + 1] = {0};
    if (!read_body(printer->py, object, offset, bytes,
                   CLOCK_SIZE + cpython_since(printer->py, 3, 6)))
        return false;
    int hour = bytes[0], minute = bytes[1], second = bytes[2];
    int microsecond = bytes[3] << 16 | bytes[4] << 8 | bytes[5];
    buffer_printf(printer->out, "%d, %d", hour, minute);
    if (second || microsecond)
        buffer_printf(printer->out, ", %d", second);
    if (microsecond)
        buffer_printf(printer->out, ", %d", microsecond);
    *fold = bytes[CLOCK_SIZE];
    return hour < 24 && minute < 60 && second < 60 && microsecond < MICROSECONDS &&
           bytes[CLOCK_SIZE] <= 1;
}

static bool print_zone(struct printer *printer, uint64_t object, int offset)
{
    uint8_t has_zone;
    if (!read_body(printer->py, object, HAS_ZONE, &has_zone, 1) || has_zone > 1)
        return false;
    if (has_zone) {
        buffer_puts(printer->out, ", tzinfo=");
        printer_held(printer, object, object_word(printer->py, object, offset));
    }
    return true;
}

bool repr_date(struct printer *printer, uint64_t object, const struct object_type *type)
{
    open_call(printer, type);
    bool sound = print_day(printer, object);
    buffer_putc(printer->out, ')');
    return sound;
}

bool repr_datetime(struct printer *printer, uint64_t object, const struct object_type *type)
{
    bool fold;
    open_call(printer, type);
    if (!print_day(printer, object))
        return false;
    buffer_puts(printer->out, ", ");
    if (!print_clock(printer, object, PACKED_FIELDS + DATE_SIZE, &fold))
        return false;
    buffer_puts(printer->out, fold ? ", fold=1" : "");
    bool sound = print_zone(printer, object, DATETIME_ZONE);
    buffer_putc(printer->out, ')');
    return sound;
}

bool repr_time(struct printer *printer, uint64_t object, const struct object_type *type)
{
    bool fold;
    open_call(printer, type);
    if (!print_clock(printer, object, PACKED_FIELDS, &fold) ||
        !print_zone(printer, object, TIME_ZONE))
        return false;
    buffer_puts(printer->out, fold ? ", fold=1)" : ")");
    return true;
}

/** Days, seconds and microseconds. */
static bool read_delta(struct cpython *py, uint64_t object, int32_t ret[static 3])
{
    return library_class_of(py, object)->kind == LIBRARY_TIMEDELTA &&
           read_body(py, object, DELTA_FIELDS, ret, 3 * sizeof(*ret)) && ret[0] >= -MAX_DAYS &&
           ret[0] <= MAX_DAYS && (uint32_t)ret[1] < SECONDS_PER_DAY &&
           (uint32_t)ret[2] < MICROSECONDS;
}

bool repr_timedelta(struct printer *printer, uint64_t object, const struct object_type *type)
{
    static const char *const keywords[] = {"days=", "seconds=", "microseconds="};
    int32_t parts[3];
    if (!read_delta(printer->py, object, parts))
        return false;
    open_call(printer, type);
    bool has_keywords = cpython_since(printer->py, 3, 7);
    int count = parts[2] ? 3 : parts[1] ? 2 : parts[0] ? 1 : 0;
    for (int i = 0; i < count; i++)
        if (parts[i] || !has_keywords)
            buffer_printf(printer->out, "%s%d%s", has_keywords ? keywords[i] : "", parts[i],
                          i + 1 < count ? ", " : "");
    buffer_puts(printer->out, count ? ")" : "0)");
    return true;
}

bool repr_timezone(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct cpython *py = printer->py;
    uint64_t offset = object_word(py, object, TIMEZONE_OFFSET);
    uint64_t name = object_word(py, object, TIMEZONE_NAME);
    int32_t parts[3];
    if (!read_delta(py, offset, parts) || (name && !object_is(py, name, OBJECT_STR)))
        return false;
    if (!name && !parts[0] && !parts[1] && !parts[2]) {
        buffer_puts(printer->out, "datetime.timezone.utc");
        return true;
    }
    open_call(printer, type);
    printer_held(printer, object, offset);
    if (name) {
        buffer_puts(printer->out, ", ");
        printer_held(printer, object, name);
    }
    buffer_putc(printer->out, ')');
    return true;
}

bool repr_zone_info(struct printer *printer, uint64_t object, const struct object_type *type)
{
    uint64_t key = object_word(printer->py, object, ZONE_INFO_KEY);
    if (!object_is(printer->py, key, OBJECT_STR))
        return false;
    open_call(printer, type);
    buffer_puts(printer->out, "key=");
    printer_held(printer, object, key);
    buffer_putc(printer->out, ')');
    return true;
}
