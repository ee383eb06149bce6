#include "report/redact/secret_name.h"

#include <ctype.h>
#include <string.h>

#include "unwinder/support/text.h"

enum { MAX_WORDS = 16, MAX_WORD_SIZE = 32 };

/** Words that count at the end of a word too, as in PGPASSWORD. */
static const char *const secret_endings[] = {
    "password",  "passwords",  "passwd",      "passphrase", "secret",
    "secrets",   "credential", "credentials", "apikey",     "accesskey",
    "secretkey", "privatekey", "authkey",     "authtoken",  "accesstoken",
    "apitoken",  "sessionid",  "cookie",      "cookies",    "authorization"};
static const char secret_words[] = "creds bearer jwt passcode";
static const char secret_last_words[] = "auth oauth pw";

/** A last word that makes it a fact about a secret: `password_file`, `token_count`. */
static const char facts[] = "file filename path dir url uri name names type types len length size "
                            "count limit budget index idx offset expiry prompt required enabled";
/** The words that make a `key` or a `pass` a secret. */
static const char owners[] =
    "api access secret private priv signing encryption ssh license auth master session app client "
    "account subscription service shared hmac aes deploy admin root user db smtp mail proxy ftp "
    "aws openai anthropic wandb stripe";
/** To a language model or a parser, a token is a piece of text. */
static const char text_token_words[] =
    "id ids pad eos bos unk sep cls mask start end stop special next last first prev current new "
    "max min num per to embed* emb logit* logprob* prob probs loss position pos";

struct words {
    char list[MAX_WORDS][MAX_WORD_SIZE];
    size_t count;
    bool is_upper_case;
};

static bool starts_word(const unsigned char *name, size_t at, size_t length)
{
    if (!at || !isalpha(name[at - 1]))
        return true;
    return isupper(name[at]) &&
           (islower(name[at - 1]) || (at + 1 < length && islower(name[at + 1])));
}

/** The last words, and the last letters of each, in lower case. */
static void split(const unsigned char *name, size_t length, struct words *ret)
{
    *ret = (struct words){.is_upper_case = true};
    for (size_t at = 0; at < length; at++) {
        if (!isalpha(name[at]))
            continue;
        if (starts_word(name, at, length)) {
            if (ret->count == MAX_WORDS)
                memmove(ret->list, ret->list + 1, --ret->count * sizeof(*ret->list));
            memset(ret->list[ret->count++], 0, MAX_WORD_SIZE);
        }
        char *word = ret->list[ret->count - 1];
        size_t size = strlen(word);
        if (size == MAX_WORD_SIZE - 1)
            memmove(word, word + 1, size--);
        word[size] = (char)tolower(name[at]);
        ret->is_upper_case &= !islower(name[at]);
    }
}

static bool has_any(const struct words *words, const char *patterns)
{
    for (size_t i = 0; i < words->count; i++)
        if (text_matches_any(words->list[i], patterns))
            return true;
    return false;
}

static bool is_secret_word(const struct words *words, size_t index)
{
    const char *word = words->list[index];
    bool is_last = index + 1 == words->count;
    bool has_owner = index && text_matches_any(words->list[index - 1], owners);
    // In the environment, SOMETHING_KEY is nearly always a service's.
    bool is_setting = index && is_last && words->is_upper_case;
    for (size_t i = 0; i < COUNT_OF(secret_endings); i++)
        if (text_ends_with(word, secret_endings[i]))
            return true;
    if (strcmp(word, "token") == 0)
        return has_owner || !has_any(words, text_token_words);
    if (strcmp(word, "key") == 0)
        return has_owner || is_setting;
    if (strcmp(word, "pass") == 0)
        return has_owner || is_setting || words->count == 1;
    if (text_matches_any(word, "keys tokens"))
        return has_owner;
    // PWD alone is the working directory.
    if (strcmp(word, "pwd") == 0)
        return index || !words->is_upper_case;
    return text_matches_any(word, secret_words) ||
           (is_last && text_matches_any(word, secret_last_words));
}

bool secret_name_matches(const char *name, size_t length)
{
    struct words words;
    split((const unsigned char *)name, length, &words);
    if (!words.count || text_matches_any(words.list[words.count - 1], facts))
        return false;
    for (size_t i = 0; i < words.count; i++)
        if (is_secret_word(&words, i))
            return true;
    return false;
}
