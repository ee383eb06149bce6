#include "report/json_gpu.h"

#include "report/json_writer.h"

static void put_triple(struct buffer *out, const char *key, const uint32_t values[static 3])
{
    json_put_open(out, key, '[');
    for (size_t i = 0; i < 3; i++)
        json_put_integer(out, NULL, values[i]);
    json_put_close(out, ']');
}

void json_gpu_put_place(struct buffer *out, const struct gpu_thread *gpu)
{
    json_put_integer(out, "device", gpu->device);
    json_put_string(out, "kernel", gpu->kernel);
    json_put_flag(out, "warp_has_exited", gpu->has_exited);
    if (!gpu->has_exited) {
        put_triple(out, "block", gpu->block);
        put_triple(out, "thread", gpu->thread);
    }
}

static void put_host(struct buffer *out, const struct stack *stack)
{
    json_put_number(out, "host_tid",
                    stack->launcher ? stack->launcher->tid : (int64_t)stack->gpu->host_tid);
    json_put_flag(out, "host_launched", stack->gpu->host_launched);
}

void json_gpu_put_stack(struct buffer *out, const struct stack *stack)
{
    json_put_string(out, "gpu_call", stack->gpu_call);
    if (!stack->gpu)
        return;
    json_gpu_put_place(out, stack->gpu);
    json_put_string(out, "exception", stack->gpu->exception);
    json_put_string(out, "barrier", stack->gpu->barrier);
    json_put_number(out, "count", (int64_t)stack->gpu->threads);
    json_put_number(out, "warps", (int64_t)stack->gpu->warps);
    put_host(out, stack);
}

static void put_spot(struct buffer *out, const struct gpu_spot *spot)
{
    json_put_open(out, NULL, '{');
    json_put_number(out, "count", (int64_t)spot->threads);
    json_put_string(out, "barrier", spot->barrier);
    if (spot->frame) {
        json_put_string(out, "function", spot->frame->function);
        json_put_string(out, "file", spot->frame->file);
        json_put_number(out, "line", spot->frame->line);
    }
    json_put_close(out, '}');
}

void json_gpu_put_kernels(struct buffer *out, const struct gpu_activity *activity)
{
    if (!activity->kernels.count)
        return;
    json_put_open(out, "kernels", '[');
    vector_each (kernel, &activity->kernels) {
        json_put_open(out, NULL, '{');
        json_put_integer(out, "device", kernel->first->gpu->device);
        json_put_string(out, "kernel", kernel->first->gpu->kernel);
        json_put_number(out, "count", (int64_t)kernel->threads);
        put_host(out, kernel->first);
        json_put_open(out, "places", '[');
        vector_each (spot, &kernel->spots)
            put_spot(out, spot);
        json_put_close(out, ']');
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}
