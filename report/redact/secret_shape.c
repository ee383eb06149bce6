#include "report/redact/secret_shape.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "unwinder/support/text.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/** No word of a name is this long, and no token is shorter. */
enum { LEAST_BODY_LENGTH = 16, MAX_PEM_LABEL_LENGTH = 40, MAX_PEM_HEADERS_LENGTH = 256 };

/** What services put at the start of their tokens, so that scanners can find them. */
static const struct token_shape {
    const char *prefix, *alphabet; // the second is besides letters and digits
} shapes[] = {
    {"hf_", ""},
    {"sk-", "-_"},
    {"sk_live_", ""},
    {"rk_live_", ""},
    {"whsec_", ""},
    {"ghp_", ""},
    {"gho_", ""},
    {"ghu_", ""},
    {"ghs_", ""},
    {"ghr_", ""},
    {"glpat-", "-_."},
    {"github_pat_", "_"},
    {"xoxb-", "-"},
    {"xoxp-", "-"},
    {"xapp-", "-"},
    {"AKIA", ""},
    {"ASIA", ""},
    {"AIza", "-_"},
    {"ya29.", "-_."},
    {"pypi-", "-_"},
    {"npm_", ""},
    {"dckr_pat_", "-_"},
    {"dop_v1_", ""},
    {"nvapi-", "-_"},
    {"gsk_", ""},
    {"r8_", ""},
    {"xai-", ""},
    {"wandb_v1_", "_"},
    {"hvs.", "-_"},
    {"SG.", "-_."},
    {"tskey-", "-"},
    {"eyJ", "-_.=+/"},
    {"AGE-SECRET-KEY-", ""},
    {"hooks.slack.com/services/", "/"},
    {"discord.com/api/webhooks/", "/-_"},
};

/** A token is random. A name that has its prefix is made of short words, in one case. */
static size_t match_body(const char *body, const char *alphabet)
{
    size_t length = 0, run = 0, longest_run = 0;
    bool has_upper = false, has_lower = false, has_digit = false;
    for (unsigned char next; (next = body[length]) && (isalnum(next) || strchr(alphabet, next));
         length++) {
        run = isalnum(next) ? run + 1 : 0;
        longest_run = run > longest_run ? run : longest_run;
        has_upper |= isupper(next) != 0;
        has_lower |= islower(next) != 0;
        has_digit |= isdigit(next) != 0;
    }
    while (length && body[length - 1] == '.')
        length--;
    bool is_random = longest_run >= LEAST_BODY_LENGTH ? has_upper || has_digit
                                                      : has_upper && has_lower && has_digit;
    return length >= LEAST_BODY_LENGTH && is_random ? length : 0;
}

/** A key may be one string, or a list of its lines, and a repr may have cut it. */
static size_t match_pem(const char *text)
{
    static const char base64[] = LOWER UPPER DIGITS "+/=";
    const char *label = text + strlen("-----BEGIN "),
               *body = label + strspn(label, UPPER DIGITS " ");
    if (body - label > MAX_PEM_LABEL_LENGTH || !memmem(label, body - label, "PRIVATE KEY", 11))
        return 0;
    const char *last = NULL;
    for (const char *at = body; *at && !text_starts_with(at, "-----END ") &&
                                at - (last ? last : body) < MAX_PEM_HEADERS_LENGTH;) {
        size_t run = strspn(at, base64);
        at += run ? run : 1;
        last = run >= 2 * LEAST_BODY_LENGTH || (last && run && at - run - last <= 8) ? at : last;
    }
    if (!last)
        return 0;
    const char *end = memmem(last, strnlen(last, 32), "-----END ", strlen("-----END "));
    if (!end)
        return last - text;
    end += strlen("-----END ");
    end += strspn(end, UPPER DIGITS " ");
    return end + strspn(end, "-") - text;
}

size_t secret_shape_match(const char *text)
{
    if (text_starts_with(text, "-----BEGIN "))
        return match_pem(text);
    for (const struct token_shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        if (*text != *shape->prefix || !text_starts_with(text, shape->prefix))
            continue;
        size_t length = match_body(text + strlen(shape->prefix), shape->alphabet);
        return length ? strlen(shape->prefix) + length : 0;
    }
    return 0;
}
