#include "debugger/gdb/orders.h"

#include <string.h>

#include "debugger/gdb/channel.h"

/** The module finds the count by watching it rise, and then takes those numbers back. */
static void put_probes(struct request *request)
{
    static bool has_probed;
    if (has_probed)
        return;
    has_probed = true;
    buffer_puts(&request->reply, "define _pyframes-probe\n_pyframes-set $pyframes_bpnum $bpnum\n");
    for (int i = 0; i < WIRE_PROBES; i++)
        buffer_printf(&request->reply,
                      "catch exec\ndelete $bpnum\n"
                      "eval \"dump binary value " WIRE_ORDER_PATH "%c%%d 0\", $bpnum\n",
                      WIRE_ORDER_PROBE);
    buffer_puts(&request->reply, "_pyframes-set $bpnum $pyframes_bpnum\nend\n");
    request_run_quietly(request, "_pyframes-probe", NULL);
}

void orders_put(struct request *request, enum wire_order order)
{
    const char *displays =
        order == WIRE_ORDER_HIDE_DISPLAYS ? request_section(request, "displays") : "";
    if (!channel_ask(WIRE_TAKE_ORDERS, 0, displays, strlen(displays))->size)
        return;
    if (order == WIRE_ORDER_OWN_NUMBERS || order == WIRE_ORDER_REUSE_NUMBER)
        put_probes(request);
    buffer_printf(&request->reply, "dump binary value " WIRE_ORDER_PATH "%c 0\n", order);
}
