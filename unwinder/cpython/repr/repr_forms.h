/**
 * The forms of objects that are neither scalars nor plain containers. Each fails if the object does
 * not have the layout that it expects, and may have written some text by then.
 */
#pragma once

#include "unwinder/cpython/libraries/library_class.h"
#include "unwinder/cpython/repr/printer.h"

typedef bool repr_form(struct printer *printer, uint64_t object, const struct object_type *type);

repr_form repr_function, repr_builtin, repr_method, repr_method_wrapper;
repr_form repr_deque, repr_named_tuple, repr_enum_member;
repr_form repr_date, repr_datetime, repr_time, repr_timedelta, repr_timezone, repr_zone_info;
repr_form repr_c_decimal, repr_python_decimal;
repr_form repr_path;
repr_form repr_numpy_scalar, repr_numpy_array, repr_tensor;
repr_form repr_data_frame;
