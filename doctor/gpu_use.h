/** How the subject reaches a GPU. */
#pragma once

#include "doctor/subject.h"

/** The version of NVIDIA's kernel module; NULL if none is loaded. */
const char *gpu_use_kernel_version(const struct subject *subject);

/** Under WSL2 the kernel driver is Windows's, so there is no module. */
bool gpu_use_is_wsl(const struct subject *subject);

/** Bit N for each /dev/nvidiaN that it has open. Any shows that its driver has started. */
uint64_t gpu_use_devices(const struct subject *subject);

enum mps_use {
    MPS_NONE,
    MPS_POSSIBLE, // the daemon's socket is where its driver would look
    MPS_CLIENT,   // it is connected to a socket in that folder
};

/** Whether it shares its GPU through the Multi-Process Service, whose `*folder` is always set. */
enum mps_use gpu_use_mps(const struct subject *subject, const char **folder);
