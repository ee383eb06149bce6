#include "report/redact/secret_text.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "report/redact/secret_name.h"
#include "unwinder/support/text.h"

// A URL's user is taken for a token if it is this long and has no password.
enum { LEAST_TOKEN_LENGTH = 20 };

struct span {
    const char *start, *end;
};

struct scan {
    struct secret_set *found;
    struct buffer *out;
    const char *copied; // all before this is in `out`
    const char *cut;    // where a repr cut the string that is being scanned; else NULL
};

static void replace(struct scan *scan, struct span span)
{
    buffer_append(scan->out, scan->copied, span.start - scan->copied);
    buffer_puts(scan->out, SECRET_MARK);
    scan->copied = span.end;
}

static void remember(struct scan *scan, struct span span)
{
    secret_set_add(scan->found, span.start, span.end - span.start, span.end == scan->cut);
}

/** The first of those characters, or the end. */
static const char *find_any(struct span span, const char *characters)
{
    while (span.start < span.end && !strchr(characters, *span.start))
        span.start++;
    return span.start;
}

static const char *skip_any(struct span span, const char *characters)
{
    while (span.start < span.end && strchr(characters, *span.start))
        span.start++;
    return span.start;
}

static const char *skip_name(struct span span)
{
    while (span.start < span.end &&
           (isalnum((unsigned char)*span.start) || strchr("_-.", *span.start)))
        span.start++;
    return span.start;
}

bool secret_text_is_option(const char *word, size_t length)
{
    return length > 1 && *word == '-' &&
           skip_name((struct span){word, word + length}) == word + length &&
           secret_name_matches(word, length);
}

/** `rest` follows "://". */
static struct span url_password(const struct scan *scan, struct span rest)
{
    rest.end = find_any(rest, " '\"");
    const char *path = find_any(rest, "/?#"),
               *colon = find_any((struct span){rest.start, path}, ":");
    const char *at = memrchr(rest.start, '@', path - rest.start);
    if (at && colon < at)
        return (struct span){colon + 1, at};
    if (at)
        return (struct span){at - rest.start >= LEAST_TOKEN_LENGTH ? rest.start : at, at};
    if (colon == path || *rest.start == '[')
        return (struct span){0};
    // What follows the colon is a port, or a password that has a slash in it or was cut.
    struct span after = {colon + 1, rest.end};
    bool is_port = skip_any(after, "0123456789") == path && path != scan->cut;
    at = find_any(after, "@");
    return !is_port && (at < rest.end || at == scan->cut) ? (struct span){after.start, at}
                                                          : (struct span){0};
}

/** What is inside the quotes that `text` starts with. A repr may have escaped those. */
static struct span quoted(struct span text, bool are_escaped)
{
    const char *end = text.start + 1;
    while (end < text.end && (*end != *text.start || (!are_escaped && end[-1] == '\\')))
        end++;
    return (struct span){text.start + 1, end - (are_escaped && end[-1] == '\\')};
}

/** Whether a name and its sign give no value: `Secret::open`, `token == 3`, `secrets.py:12`. */
static bool is_code(struct span name, const char *sign)
{
    return sign[1] == *sign || text_starts_with(sign, ": Assertion ") ||
           (*sign == ':' && isdigit((unsigned char)sign[1]) &&
            memchr(name.start, '.', name.end - name.start));
}

/** Whether the name is that of the parameter which signs a URL, or which gives it its rights. */
static bool signs_url(struct span text, struct span name)
{
    char lower[sizeof("x-goog-signature")] = {0};
    if (name.start == text.start || !strchr("?&;", name.start[-1]) || *name.end != '=' ||
        name.end - name.start >= (ptrdiff_t)sizeof(lower))
        return false;
    for (const char *at = name.start; at < name.end; at++)
        lower[at - name.start] = (char)tolower((unsigned char)*at);
    return text_ends_with(lower, "signature") || text_matches_any(lower, "sig hmac key");
}

/** What is given for a secret's name, in `rest`. */
static struct span named_value(struct span name, struct span rest, bool starts_text)
{
    const char *sign = skip_any(rest, "\\'\" ");
    bool has_sign = sign < rest.end && strchr("=:", *sign);
    if (has_sign && is_code(name, sign))
        return (struct span){0};
    bool takes_word = *name.start == '-' ||
                      (name.end - name.start == 6 && strncasecmp(name.start, "bearer", 6) == 0);
    if (!has_sign && !(takes_word && rest.start < rest.end && *rest.start == ' '))
        return (struct span){0};
    rest.start = skip_any((struct span){has_sign ? sign + 1 : rest.start, rest.end}, " ");
    const char *quote = skip_any(rest, "\\");
    if (quote < rest.end && strchr("'\"", *quote))
        return quoted((struct span){quote, rest.end}, quote > rest.start);
    if (!has_sign && *rest.start == '-')
        return (struct span){0};
    // One argument, or one header, may have spaces in its value.
    if (has_sign && (starts_text || *sign == ':'))
        return rest;
    return (struct span){rest.start, find_any(rest, " &;\n")};
}

static void scan_plain(struct scan *scan, struct span text)
{
    for (const char *at = text.start; at < text.end;) {
        struct span name = {at, skip_name((struct span){at, text.end})}, secret = {0};
        struct span rest = {name.end, text.end};
        // The letter of an escape such as \n is no part of the next name.
        name.start += at > text.start && at[-1] == '\\' && at < name.end && strchr("nrt", *at);
        if (rest.end - rest.start > 3 && text_starts_with(rest.start, "://"))
            secret = url_password(scan, (struct span){rest.start + 3, rest.end});
        else if (name.start < name.end &&
                 (secret_name_matches(name.start, name.end - name.start) || signs_url(text, name)))
            secret = named_value(name, rest, at == text.start);
        // A saved sentence may go on after a name in which a secret is hidden already.
        if (secret.start && text_starts_with(secret.start, SECRET_MARK) &&
            !isalnum((unsigned char)secret.start[strlen(SECRET_MARK)])) {
            at = secret.start + strlen(SECRET_MARK);
        } else if (secret.start && secret.start < secret.end) {
            remember(scan, secret);
            remember(scan, (struct span){secret.start, find_any(secret, " &;\n\\")});
            replace(scan, secret);
            at = secret.end;
        } else {
            at = name.end + (name.end == at);
        }
    }
}

void secret_text_hide_plain(struct secret_set *found, const char *text, struct buffer *out)
{
    struct scan scan = {.found = found, .out = out, .copied = text};
    scan_plain(&scan, (struct span){text, text + strlen(text)});
    buffer_puts(out, scan.copied);
}

/** Whether the string that `before` ends at is assigned to a secret's name, or compared with one.
 */
static bool follows_secret_name(struct span before)
{
    static const char *const annotations[] = {": str =", ": bytes ="};
    const char *end = before.end;
    while (end > before.start && before.end - end < 2 && strchr("bBfFrRuU", end[-1]))
        end--;
    while (end > before.start && end[-1] == ' ')
        end--;
    for (size_t i = 0; i < COUNT_OF(annotations); i++) {
        ptrdiff_t length = (ptrdiff_t)strlen(annotations[i]);
        if (end - before.start > length && text_starts_with(end - length, annotations[i]))
            end -= length - 1;
    }
    // After a comma, a name in quotes is an option, a header, or a setting that has a default.
    bool has_sign = end > before.start && strchr("=:", end[-1]);
    if (!has_sign && !(end - before.start > 1 && end[-1] == ',' && strchr("'\"", end[-2])))
        return false;
    while (end > before.start && strchr("=!:, ]'\"", end[-1]))
        end--;
    const char *name = end;
    while (name > before.start && (isalnum((unsigned char)name[-1]) || strchr("_-", name[-1])))
        name--;
    return secret_name_matches(name, end - name);
}

void secret_text_hide_source(struct secret_set *found, const char *line, struct buffer *out)
{
    struct scan scan = {.found = found, .out = out, .copied = line};
    struct span rest = {line, line + strlen(line)};
    for (const char *quote; (quote = find_any(rest, "'\"#")) < rest.end;) {
        const char *last = quote + (quote[1] == *quote && quote[2] == *quote ? 2 : 0);
        struct span inside = *quote == '#' ? (struct span){quote + 1, rest.end}
                                           : quoted((struct span){last, rest.end}, false);
        scan.cut = inside.end == rest.end && text_ends_with(line, "...") ? inside.end -= 3 : NULL;
        if (*quote != '#' && inside.start < inside.end &&
            follows_secret_name((struct span){line, quote})) {
            remember(&scan, inside);
            replace(&scan, inside);
        } else {
            scan_plain(&scan, inside);
        }
        rest.start = MIN(MAX(inside.end, last) + 1 + (last - quote), rest.end);
    }
    buffer_puts(out, scan.copied);
}

/** Read the string that starts at `quote`, and return what follows it. */
static const char *read_string(struct scan *scan, const char *quote, struct span *contents)
{
    const char *at = quote + 1;
    while (*at && *at != *quote)
        at += *at == '\\' && at[1] ? 2 : 1;
    *contents = (struct span){quote + 1, at};
    scan->cut = *at && text_starts_with(at + 1, "...") ? at : NULL;
    return at + (scan->cut ? 4 : *at ? 1 : 0);
}

/** The end of the value at `at`. With `remembers`, the strings in it, keys aside, are secrets. */
static const char *skip_value(struct scan *scan, const char *at, bool remembers)
{
    for (int depth = 0; *at && (depth || !strchr(",)]}>", *at));) {
        if (strchr("'\"", *at)) {
            struct span contents;
            at = read_string(scan, at, &contents);
            if (remembers && *at != ':')
                remember(scan, contents);
        } else {
            depth += !!strchr("([{<", *at) - !!strchr(")]}>", *at);
            at++;
        }
    }
    return at;
}

/** Whether a value can hold no secret, whatever its name. */
static bool is_harmless(const char *value)
{
    static const char *const starts[] = {"None",     "True",       "False",
                                         "<module ", "<function ", "<class "};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(value, starts[i]))
            return *value == '<' || strchr(",)]}>", value[strlen(starts[i])]);
    return false;
}

static const char *hide_value(struct scan *scan, const char *value)
{
    if (is_harmless(value))
        return value;
    const char *end = skip_value(scan, value, true);
    replace(scan, (struct span){value, end});
    return end;
}

/** Whether the string names the value at `after`: as a key, an option, or the first of a pair. */
static bool names_next_value(struct scan *scan, struct span string, const char *after,
                             bool is_first)
{
    size_t length = string.end - string.start;
    // The end of a key that was cut might have said so.
    if (text_starts_with(after, ": "))
        return scan->cut || secret_name_matches(string.start, length);
    if (!text_starts_with(after, ", "))
        return false;
    if (secret_text_is_option(string.start, length))
        return !text_starts_with(after + 2, "'--");
    return is_first && skip_name(string) == string.end &&
           secret_name_matches(string.start, length) && *skip_value(scan, after + 2, false) == ')';
}

static void scan_repr(struct scan *scan, const char *repr)
{
    struct span rest = {repr, repr + strlen(repr)};
    while (rest.start < rest.end) {
        const char *at = rest.start, *name_end = skip_name(rest);
        bool has_prefix = name_end == at + 1 && strchr("bu", *at);
        if (at[has_prefix] && strchr("'\"", at[has_prefix])) {
            struct span string;
            rest.start = read_string(scan, at + has_prefix, &string);
            scan_plain(scan, string);
            if (names_next_value(scan, string, rest.start, at > repr && at[-1] == '('))
                rest.start = hide_value(scan, rest.start + 2);
        } else if (*name_end == '=' && secret_name_matches(at, name_end - at)) {
            rest.start = hide_value(scan, name_end + 1);
        } else {
            rest.start = name_end + (name_end == at);
        }
    }
}

void secret_text_hide_variable(struct secret_set *found, const char *name, const char *repr,
                               struct buffer *out)
{
    struct scan scan = {.found = found, .out = out, .copied = repr};
    if (secret_name_matches(name, strlen(name)) && !is_harmless(repr)) {
        skip_value(&scan, repr, true);
        buffer_puts(out, SECRET_MARK);
        return;
    }
    scan_repr(&scan, repr);
    buffer_puts(out, scan.copied);
}
