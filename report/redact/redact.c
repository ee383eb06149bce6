#include "report/redact/redact.h"

#include <ctype.h>
#include <sys/param.h>

#include "report/json_reader.h"
#include "report/redact/secret_shape.h"
#include "report/redact/secret_text.h"
#include "unwinder/snapshot/task.h"
#include "unwinder/support/text.h"

struct saved_string {
    json_t *string;
    const char **place;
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
    VECTOR(struct saved_string) saved;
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
    vector_each (stack, &snapshot->stacks)
        hide_in_stack(&redaction, *stack);
    struct abort_evidence *abort = &snapshot->evidence.abort;
    hide(&redaction, NULL, &abort->glibc_message);
    hide(&redaction, NULL, &abort->exception_text);
    hide(&redaction, NULL, &abort->fatal_text);
    vector_each (warning, &snapshot->warnings)
        hide(&redaction, NULL, warning);
    hide_unnamed(&redaction);
}

/** Where the string's text can be changed. It is put back into the tree at the end. */
static const char **place_of(struct redaction *redaction, json_t *string)
{
    const char **place = arena_alloc(redaction->arena, sizeof(*place));
    *place = json_string_value(string);
    *vector_push(redaction->arena, &redaction->saved) = (struct saved_string){string, place};
    return place;
}

/** `key` is that of the value, or of the list that it is in. jansson bounds the depth. */
static void hide_in_json(struct redaction *redaction, const char *key, json_t *value)
{
    bool follows_option = false;
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = json_array_get(value, i);
        if (json_is_string(item) && strcmp(key, "command") == 0)
            hide_argument(redaction, place_of(redaction, item), &follows_option);
        else
            hide_in_json(redaction, key, item);
    }
    const char *name;
    json_t *member;
    json_object_foreach(value, name, member)
    {
        if (json_is_string(member) && strcmp(key, "locals") == 0)
            hide(redaction, name, place_of(redaction, member));
        else
            hide_in_json(redaction, name, member);
    }
    if (json_is_string(value) &&
        text_matches_any(key, "name summary message exception finding holder_task peer_address "
                              "file_system detail warnings"))
        hide(redaction, NULL, place_of(redaction, value));
}

static int append_json(const char *text, size_t size, void *out)
{
    buffer_append(out, text, size);
    return 0;
}

bool redact_saved_report(const struct buffer *json, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    struct redaction redaction = {.arena = &arena, .secrets.arena = &arena};
    struct json_reader reader = {json->data, json->data + json->size, &arena};
    json_t *report = json_reader_value(&reader);
    bool sound = report && reader.at + strspn(reader.at, " \t\r\n") == reader.end;
    if (sound) {
        hide_in_json(&redaction, "", report);
        hide_unnamed(&redaction);
        vector_each (saved, &redaction.saved)
            sound &= *saved->place == json_string_value(saved->string) ||
                     json_string_set(saved->string, *saved->place) == 0;
    }
    sound =
        sound && json_dump_callback(report, append_json, out,
                                    JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER | JSON_ENCODE_ANY) == 0;
    return sound;
}
