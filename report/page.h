/** Text for a terminal. What comes from the target is escaped on the way in. */
#pragma once

#include "unwinder/support/buffer.h"

struct page {
    struct buffer *out;
    bool colour, has_variables, is_full;
};

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_RED, STYLE_GREEN, STYLE_YELLOW };

void page_put_styled(const struct page *page, enum style style, const char *text);
/** `lead` is our own, and is put as it is. */
void page_put_line(const struct page *page, const char *lead, enum style style, const char *text);
