#include "doctor/gpu_use.h"

#include <ctype.h>
#include <string.h>

#include "doctor/libraries.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/sockets.h"

const char *gpu_use_kernel_version(const struct subject *subject)
{
    const char *text = subject_read(subject, "%s/proc/driver/nvidia/version", subject->prefix);
    if (!text)
        text = subject_read(subject, "%s/sys/module/nvidia/version", subject->prefix);
    return text ? libraries_version_in(subject->arena, text) : NULL;
}

bool gpu_use_is_wsl(const struct subject *subject)
{
    const char *release = subject_read(subject, "%s/proc/sys/kernel/osrelease", subject->prefix);
    return release && strcasestr(release, "microsoft");
}

uint64_t gpu_use_devices(const struct subject *subject)
{
    static const char prefix[] = "/dev/nvidia";
    struct open_files files;
    uint64_t devices = 0;
    subject_open_files(subject, &files);
    vector_each (file, &files.list)
        if (text_starts_with(file->name, prefix) &&
            isdigit((unsigned char)file->name[strlen(prefix)]))
            devices |= 1ULL << strtoul(file->name + strlen(prefix), NULL, 10) % 64;
    return devices;
}

static bool is_connected_under(const struct subject *subject, const char *folder)
{
    struct mounts mounts = {.arena = subject->arena, .tid = subject->pid};
    struct sockets sockets = {.arena = subject->arena};
    struct open_files files;
    subject_open_files(subject, &files);
    vector_each (file, &files.list) {
        struct descriptor descriptor;
        struct socket_end end = {0};
        if (text_starts_with(file->name, "socket:") &&
            descriptor_read(&mounts, (int)strtol(text_basename(file->link), NULL, 10), &descriptor))
            sockets_describe(&sockets, &descriptor, &end);
        if (end.peer && text_starts_with(end.peer, folder) && end.peer[strlen(folder)] == '/')
            return true;
    }
    return false;
}

enum mps_use gpu_use_mps(const struct subject *subject, const char **folder)
{
    const char *setting = text_setting(&subject->process->environment, "CUDA_MPS_PIPE_DIRECTORY");
    *folder = setting ? setting : "/tmp/nvidia-mps";
    if (subject->pid && **folder && is_connected_under(subject, *folder))
        return MPS_CLIENT;
    struct stat status;
    const char *control = arena_printf(subject->arena, "%s/control", *folder);
    return stat(subject_path(subject, control), &status) == 0 ? MPS_POSSIBLE : MPS_NONE;
}
