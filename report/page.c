#include "report/page.h"

#include "unwinder/support/text.h"

static const char *const codes[] = {[STYLE_BOLD] = "1",
                                    [STYLE_FAINT] = "2",
                                    [STYLE_RED] = "1;31",
                                    [STYLE_GREEN] = "32",
                                    [STYLE_YELLOW] = "1;33"};

void page_put_styled(const struct page *page, enum style style, const char *text)
{
    if (page->colour && style)
        buffer_printf(page->out, "\033[%sm", codes[style]);
    text_append_escaped(page->out, text);
    if (page->colour && style)
        buffer_puts(page->out, "\033[0m");
}

void page_put_line(const struct page *page, const char *lead, enum style style, const char *text)
{
    buffer_puts(page->out, lead);
    page_put_styled(page, style, text);
    buffer_putc(page->out, '\n');
}
