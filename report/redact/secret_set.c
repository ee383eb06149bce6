#include "report/redact/secret_set.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/support/text.h"

enum { LEAST_LENGTH = 6, MAX_SECRETS = 4096 };

struct secret {
    const char *text;
    bool is_cut;
    struct secret *next;
};

static uint64_t key_of(const char *text)
{
    uint64_t key = 0;
    memcpy(&key, text, LEAST_LENGTH);
    return key;
}

void secret_set_add(struct secret_set *set, const char *text, size_t length, bool is_cut)
{
    if (length < LEAST_LENGTH || set->count == MAX_SECRETS)
        return;
    struct secret *first = address_map_get(&set->by_start, key_of(text));
    for (const struct secret *known = first; known; known = known->next)
        if (strncmp(known->text, text, length) == 0 && !known->text[length] &&
            known->is_cut == is_cut)
            return;
    struct secret *secret = arena_alloc(set->arena, sizeof(*secret));
    *secret = (struct secret){arena_copy(set->arena, text, length), is_cut, first};
    address_map_put(set->arena, &set->by_start, key_of(text), secret);
    set->count++;
}

/** A repr may have cut either the secret or its repeat. It marks a cut after the closing quote. */
static size_t match(const struct secret *secret, const char *text)
{
    size_t length = 0;
    while (secret->text[length] && secret->text[length] == text[length])
        length++;
    if (!secret->text[length])
        return length + (secret->is_cut ? strcspn(text + length, "'\"") : 0);
    return text_starts_with(text + length, "'...") || text_starts_with(text + length, "\"...")
               ? length
               : 0;
}

size_t secret_set_match(const struct secret_set *set, const char *text)
{
    size_t longest = 0;
    if (!set->count || strnlen(text, LEAST_LENGTH) < LEAST_LENGTH)
        return 0;
    for (const struct secret *secret = address_map_get(&set->by_start, key_of(text)); secret;
         secret = secret->next) {
        size_t length = match(secret, text);
        longest = MAX(longest, length);
    }
    return longest;
}
