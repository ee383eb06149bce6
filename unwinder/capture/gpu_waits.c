#include "unwinder/capture/gpu_waits.h"

#include "unwinder/support/text.h"

static const char gpu_calls[] =
    "cuCtxSynchronize* cuStreamSynchronize* cuEventSynchronize* cuMemcpy cuMemcpyDtoH "
    "cuMemcpyDtoH_v2* "
    "cuMemcpyHtoD cuMemcpyHtoD_v2* cudaDeviceSynchronize cudaThreadSynchronize "
    "cudaStreamSynchronize* "
    "cudaEventSynchronize cudaMemcpy cudaMemcpy_ptds ncclGroupEnd ncclCommInit* ncclCommSplit "
    "ncclCommDestroy "
    "ncclCommFinalize ncclCommAbort ncclAll* ncclBroadcast ncclBcast ncclReduce* ncclSend ncclRecv "
    "c10d::ProcessGroupNCCL::WorkNCCL::wait c10d::ProcessGroupNCCL::WorkNCCL::synchronize* "
    "c10::cuda::device_synchronize c10::cuda::stream_synchronize c10::cuda::memcpy_and_sync";

void gpu_waits_find(struct capture *capture, struct thread *thread)
{
    (void)capture;
    // The outermost such call is the one that the user knows.
    vector_each (frame, &thread->stack.frames) {
        if (frame->kind == FRAME_PYTHON)
            break;
        if (frame->function && text_matches_any(frame->function, gpu_calls))
            thread->stack.wait = (struct blockage){.kind = WAIT_GPU, .name = frame->function};
    }
}
