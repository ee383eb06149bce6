/** The frames of one stack as text, with its recursion folded. */
#pragma once

#include "report/page.h"
#include "report/view.h"

void text_frames_put(const struct page *page, const struct view *view, const struct stack *stack);
