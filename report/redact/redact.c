#include "report/redact/redact.h"

#include <ctype.h>
#include <sys/param.h>

#include "report/json_reader.h"
#include "report/redact/secret_shape.h"
#include "report/redact/secret_text.h"
#include "unwinder/snapshot/task.h"
#include "unwinder/support/text.h"

struct saved_string {
    const char *start, *end; // in the JSON, with its quotes
    const char *original, *text;
};

/** A text that is to become what another of the same address does. */
struct twin {
    const char **place, **first;
};

struct redaction {
    struct arena *arena; // for the new texts too
    struct secret_set secrets;
    VECTOR(const char **) places; // of every text that may repeat a secret
    struct address_map copies;    // by hash: many frames may share one large text
    struct address_map lines;     // the first place of each source line
    VECTOR(struct twin) twins;
    VECTOR(struct saved_string *) saved;
};

static void set_text(struct redaction *redaction, const char **place, const struct buffer *made)
{
    const char *text = buffer_text(made);
    if (strcmp(*place, text) == 0)
        return;
    uint64_t hash = address_map_hash(text, made->size);
    char *copy = address_map_get(&redaction->copies, hash);
    if (!copy || strcmp(copy, text) != 0) {
        copy = arena_strdup(redaction->arena, text);
        address_map_put(redaction->arena, &redaction->copies, hash, copy);
    }
    *place = copy;
}

/** `name` is NULL for free text. `*place` may be NULL. */
static void hide(struct redaction *redaction, const char *name, const char **place)
{
    if (!*place)
        return;
    AUTO_BUFFER struct buffer made = {0};
    if (name)
        secret_text_hide_variable(&redaction->secrets, name, *place, &made);
    else
        secret_text_hide_plain(&redaction->secrets, *place, &made);
    set_text(redaction, place, &made);
    *vector_push(redaction->arena, &redaction->places) = place;
}

/** `*follows_option` is carried from one argument of a command to the next. */
static void hide_argument(struct redaction *redaction, const char **place, bool *follows_option)
{
    const char *word = *place;
    bool is_secret = *follows_option && !text_starts_with(word, "--");
    *follows_option = !is_secret && secret_text_is_option(word, strlen(word));
    if (is_secret) {
        secret_set_add(&redaction->secrets, word, strlen(word), false);
        *place = SECRET_MARK;
    } else {
        hide(redaction, NULL, place);
    }
}

static void hide_source(struct redaction *redaction, const char **place)
{
    if (!*place)
        return;
    // The frames of a recursion share their line, which is looked at once.
    const char **first = address_map_get(&redaction->lines, (uintptr_t)*place);
    if (first) {
        *vector_push(redaction->arena, &redaction->twins) = (struct twin){place, first};
        return;
    }
    address_map_put(redaction->arena, &redaction->lines, (uintptr_t)*place, (void *)place);
    AUTO_BUFFER struct buffer made = {0};
    secret_text_hide_source(&redaction->secrets, *place, &made);
    set_text(redaction, place, &made);
    *vector_push(redaction->arena, &redaction->places) = place;
}

/** The length of the secret that starts at `at` in `text`, by its shape or as a repeat; or 0. */
static size_t match_unnamed(const struct redaction *redaction, const char *text, const char *at)
{
    if (text_starts_with(at, SECRET_MARK))
        return strlen(SECRET_MARK);
    // The letter of an escape such as \n is no part of the next word.
    bool starts_word =
        at == text || !isalnum((unsigned char)at[-1]) || (at - text > 1 && at[-2] == '\\');
    size_t shaped = starts_word ? secret_shape_match(at) : 0,
           repeated = secret_set_match(&redaction->secrets, at);
    return MAX(shaped, repeated);
}

static void hide_unnamed(struct redaction *redaction)
{
    AUTO_BUFFER struct buffer made = {0};
    vector_each (place, &redaction->places) {
        buffer_truncate(&made, 0);
        for (const char *at = **place; *at;) {
            size_t length = match_unnamed(redaction, **place, at);
            buffer_append(&made, length ? SECRET_MARK : at, length ? strlen(SECRET_MARK) : 1);
            at += length ? length : 1;
        }
        set_text(redaction, *place, &made);
    }
    vector_each (twin, &redaction->twins)
        *twin->place = *twin->first;
}

static void hide_in_stack(struct redaction *redaction, struct stack *stack)
{
    hide(redaction, NULL, &stack->name);
    hide(redaction, NULL, &stack->wait.name);
    hide(redaction, NULL, &stack->wait.detail);
    vector_each (peer, &stack->wait.peers)
        hide(redaction, NULL, &peer->name);
    if (stack->wait.parent_thread)
        hide(redaction, NULL, &((struct parent_thread *)stack->wait.parent_thread)->name);
    if (stack->gpu)
        hide(redaction, NULL, &stack->gpu->detail);
    if (stack->task && stack->task->shares_frames)
        return;
    vector_each (frame, &stack->frames) {
        hide_source(redaction, &frame->source_text);
        vector_each (local, &frame->locals)
            hide(redaction, local->name, &local->text);
        vector_each (argument, &frame->arguments)
            hide(redaction, argument->name, &argument->text);
    }
}

void redact_snapshot(struct snapshot *snapshot, const struct strings *environment,
                     const struct strings *known)
{
    struct redaction redaction = {.arena = &snapshot->arena, .secrets.arena = &snapshot->arena};
    AUTO_BUFFER struct buffer unused = {0};
    vector_each (setting, environment)
        secret_text_hide_plain(&redaction.secrets, *setting, &unused);
    vector_each (secret, known)
        secret_set_add(&redaction.secrets, *secret, strlen(*secret), false);
    bool follows_option = false;
    vector_each (word, &snapshot->command)
        hide_argument(&redaction, word, &follows_option);
    vector_each (stack, &snapshot->stacks) {
        hide_in_stack(&redaction, *stack);
        for (struct thread_exception *link = (*stack)->exception; link; link = link->cause) {
            hide(&redaction, NULL, &link->message);
            hide_in_stack(&redaction, link->traceback);
        }
    }
    hide(&redaction, NULL, &snapshot->test);
    hide(&redaction, NULL, &snapshot->dead_worker.name);
    struct abort_evidence *abort = &snapshot->evidence.abort;
    hide(&redaction, NULL, &abort->glibc_message);
    hide(&redaction, NULL, &abort->exception_text);
    hide(&redaction, NULL, &abort->fatal_text);
    vector_each (warning, &snapshot->warnings)
        hide(&redaction, NULL, warning);
    hide_unnamed(&redaction);
}

/** What the strings under a key of a saved report are. */
enum holding { HOLDS_OTHER, HOLDS_TEXT, HOLDS_SOURCE, HOLDS_COMMAND, HOLDS_LOCALS };

/** An object or a list that the scan is inside. */
struct level {
    enum holding holding;
    bool follows_option;
};

/** The text of the JSON string at `start`; NULL if it is not one. */
static const char *decode(struct arena *arena, const char *start, const char *end)
{
    return json_string_value(json_reader_value(&(struct json_reader){start, end, arena}));
}

static enum holding holding_of(struct arena *arena, const char *start, const char *end)
{
    // Nearly all keys are a frame's.
    static const char *const usual[] = {"\"kind\"", "\"function\"", "\"file\"",
                                        "\"line\"", "\"module\"",   "\"pc\""};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (start[1] == usual[i][1] && text_starts_with(start, usual[i]))
            return HOLDS_OTHER;
    char plain[32] = {0};
    const char *key =
        memchr(start, '\\', end - start)
            ? decode(arena, start, end)
            : memcpy(plain, start + 1, MIN((size_t)(end - start - 2), sizeof(plain) - 1));
    if (!key)
        return HOLDS_OTHER;
    if (text_matches_any(key, "command locals"))
        return *key == 'c' ? HOLDS_COMMAND : HOLDS_LOCALS;
    if (strcmp(key, "text") == 0)
        return HOLDS_SOURCE;
    return text_matches_any(
               key, "name sentences summary message exception finding holder_task peer_address "
                    "file_system detail test warnings")
               ? HOLDS_TEXT
               : HOLDS_OTHER;
}

static const char *end_of_string(const char *start, const char *end)
{
    for (const char *quote = start; (quote = memchr(quote + 1, '"', end - quote - 1));) {
        const char *backslashes = quote;
        while (backslashes[-1] == '\\')
            backslashes--;
        if ((quote - backslashes) % 2 == 0)
            return quote + 1;
    }
    return NULL;
}

/** Only the strings that may hold a secret are decoded: a tree of the whole takes five times as
 * long. */
static bool hide_in_json(struct redaction *redaction, const char *at, const char *end)
{
    struct arena *arena = redaction->arena;
    VECTOR(struct level) levels = {0};
    struct level level = {0};
    enum holding holding = HOLDS_OTHER;
    const char *key = NULL;
    for (const char *next; at < end; at = next) {
        if (!(next = *at == '"' ? end_of_string(at, end) : at + 1))
            return false;
        if (*at == '{' || *at == '[') {
            *vector_push(arena, &levels) = level;
            level = (struct level){.holding = holding};
        } else if ((*at == '}' || *at == ']') && levels.count) {
            level = levels.items[--levels.count];
            holding = level.holding;
        } else if (*at == '"' &&
                   (*next == ':' || (*next != ',' && next[strspn(next, " \t\r\n")] == ':'))) {
            holding = holding_of(arena, key = at, next);
        } else if (*at == '"' && key &&
                   (holding == HOLDS_TEXT || holding == HOLDS_SOURCE ||
                    level.holding >= HOLDS_COMMAND)) {
            struct saved_string *saved = *vector_push(arena, &redaction->saved) =
                arena_alloc(arena, sizeof(*saved));
            const char *text = decode(arena, at, next);
            *saved = (struct saved_string){at, next, text, text};
            if (!text)
                return false;
            if (level.holding == HOLDS_COMMAND)
                hide_argument(redaction, &saved->text, &level.follows_option);
            else if (holding == HOLDS_SOURCE && level.holding != HOLDS_LOCALS)
                hide_source(redaction, &saved->text);
            else
                hide(redaction, level.holding == HOLDS_LOCALS ? decode(arena, key, at) : NULL,
                     &saved->text);
        }
    }
    return true;
}

bool redact_saved_report(const struct buffer *json, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    struct redaction redaction = {.arena = &arena, .secrets.arena = &arena};
    const char *copied = json->data, *end = copied + json->size;
    if (!hide_in_json(&redaction, copied, end))
        return false;
    hide_unnamed(&redaction);
    vector_each (saved, &redaction.saved) {
        if ((*saved)->text == (*saved)->original)
            continue;
        buffer_append(out, copied, (*saved)->start - copied);
        const char *text =
            json_dumps(json_string((*saved)->text), JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
        buffer_puts(out, text ? text : "\"" SECRET_MARK "\"");
        copied = (*saved)->end;
    }
    buffer_append(out, copied, end - copied);
    return true;
}
