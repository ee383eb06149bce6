#include "cli/arguments/signal_names.h"

#include <signal.h>
#include <strings.h>

#include "unwinder/support/memory.h"

static const char *const names[] = {
    [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGUSR1] = "USR1",
    [SIGUSR2] = "USR2", [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGURG] = "URG",
    [SIGXCPU] = "XCPU", [SIGPWR] = "PWR"};

static const char *name_of(long number)
{
    return number > 0 && number < (long)COUNT_OF(names) ? names[number] : NULL;
}

int signal_names_parse(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (!*end)
        return name_of(number) || (number >= SIGRTMIN && number <= SIGRTMAX) ? (int)number : 0;
    text += strncasecmp(text, "SIG", 3) == 0 ? 3 : 0;
    for (int known = 0; known < (int)COUNT_OF(names); known++)
        if (names[known] && strcasecmp(text, names[known]) == 0)
            return known;
    return 0;
}

char *signal_names_print(int number)
{
    return name_of(number) ? memory_printf("SIG%s", name_of(number))
                           : memory_printf("signal %d", number);
}
