#include "unwinder/target/decompress.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <lz4frame.h>
#include <lzma.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "unwinder/support/cursor.h"
#include "unwinder/support/text.h"
#include "unwinder/target/elf_headers.h"

enum { BLOCK_SIZE = 1 << 20, HOLE_SIZE = 4096, MAX_GIB = 1024 };

enum progress { PROGRESS_MORE, PROGRESS_STREAM_END, PROGRESS_BROKEN };

union decoder {
    z_stream gzip;
    ZSTD_DStream *zstd;
    LZ4F_dctx *lz4;
    lzma_stream xz;
};

struct format {
    const char *magic;
    bool (*start)(union decoder *decoder);
    /** Consume from `in`. `*size` is the room in `out`, and then what was put there. */
    enum progress (*step)(union decoder *decoder, struct cursor *in, uint8_t *out, size_t *size);
    void (*finish)(union decoder *decoder);
};

static bool gzip_start(union decoder *decoder)
{
    return inflateInit2(&decoder->gzip, 16 + MAX_WBITS) == Z_OK;
}

static enum progress gzip_step(union decoder *decoder, struct cursor *in, uint8_t *out,
                               size_t *size)
{
    z_stream *stream = &decoder->gzip;
    stream->next_in = in->next;
    stream->avail_in = in->left;
    stream->next_out = out;
    stream->avail_out = *size;
    int status = inflate(stream, Z_NO_FLUSH);
    cursor_take(in, in->left - stream->avail_in);
    *size -= stream->avail_out;
    if (status == Z_STREAM_END)
        return inflateReset(stream) == Z_OK ? PROGRESS_STREAM_END : PROGRESS_BROKEN;
    return status == Z_OK || status == Z_BUF_ERROR ? PROGRESS_MORE : PROGRESS_BROKEN;
}

static void gzip_finish(union decoder *decoder)
{
    inflateEnd(&decoder->gzip);
}

static bool zstd_start(union decoder *decoder)
{
    decoder->zstd = ZSTD_createDStream();
    return decoder->zstd && !ZSTD_isError(ZSTD_initDStream(decoder->zstd));
}

static enum progress zstd_step(union decoder *decoder, struct cursor *in, uint8_t *out,
                               size_t *size)
{
    ZSTD_inBuffer input = {in->next, in->left, 0};
    ZSTD_outBuffer output = {out, *size, 0};
    size_t status = ZSTD_decompressStream(decoder->zstd, &output, &input);
    cursor_take(in, input.pos);
    *size = output.pos;
    if (ZSTD_isError(status))
        return PROGRESS_BROKEN;
    return status ? PROGRESS_MORE : PROGRESS_STREAM_END;
}

static void zstd_finish(union decoder *decoder)
{
    ZSTD_freeDStream(decoder->zstd);
}

static bool lz4_start(union decoder *decoder)
{
    return !LZ4F_isError(LZ4F_createDecompressionContext(&decoder->lz4, LZ4F_VERSION));
}

static enum progress lz4_step(union decoder *decoder, struct cursor *in, uint8_t *out, size_t *size)
{
    size_t used = in->left;
    size_t status = LZ4F_decompress(decoder->lz4, out, size, in->next, &used, NULL);
    if (LZ4F_isError(status)) {
        *size = 0;
        return PROGRESS_BROKEN;
    }
    cursor_take(in, used);
    return status ? PROGRESS_MORE : PROGRESS_STREAM_END;
}

static void lz4_finish(union decoder *decoder)
{
    LZ4F_freeDecompressionContext(decoder->lz4);
}

static bool xz_start(union decoder *decoder)
{
    return lzma_stream_decoder(&decoder->xz, 1 << 30, 0) == LZMA_OK;
}

static enum progress xz_step(union decoder *decoder, struct cursor *in, uint8_t *out, size_t *size)
{
    lzma_stream *stream = &decoder->xz;
    stream->next_in = in->next;
    stream->avail_in = in->left;
    stream->next_out = out;
    stream->avail_out = *size;
    lzma_ret status = lzma_code(stream, LZMA_RUN);
    cursor_take(in, in->left - stream->avail_in);
    *size -= stream->avail_out;
    if (status == LZMA_STREAM_END)
        return xz_start(decoder) ? PROGRESS_STREAM_END : PROGRESS_BROKEN;
    return status == LZMA_OK || status == LZMA_BUF_ERROR ? PROGRESS_MORE : PROGRESS_BROKEN;
}

static void xz_finish(union decoder *decoder)
{
    lzma_end(&decoder->xz);
}

static const struct format *format_of(struct cursor head)
{
    static const struct format formats[] = {
        {"\x1f\x8b", gzip_start, gzip_step, gzip_finish},
        {"\x28\xb5\x2f\xfd", zstd_start, zstd_step, zstd_finish},
        {"\x50\x2a\x4d\x18", zstd_start, zstd_step, zstd_finish}, // as pzstd begins
        {"\x04\x22\x4d\x18", lz4_start, lz4_step, lz4_finish},
        {"\xfd\x37\x7a\x58\x5a", xz_start, xz_step, xz_finish},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (head.left >= 8 && memcmp(head.next, formats[i].magic, strlen(formats[i].magic)) == 0)
            return &formats[i];
    return NULL;
}

static bool write_sparse(int fd, const uint8_t *data, size_t size, off_t offset)
{
    static const uint8_t zeros[HOLE_SIZE];
    for (size_t at = 0; at < size; at += HOLE_SIZE) {
        size_t part = MIN(size - at, HOLE_SIZE);
        errno = ENOSPC; // for a short write
        if (memcmp(data + at, zeros, part) != 0 &&
            pwrite(fd, data + at, part, offset + (off_t)at) != (ssize_t)part)
            return false;
    }
    return true;
}

/** How much of a file that starts so is worth having: nothing past what its headers account for. */
static uint64_t useful_size(struct cursor head)
{
    const uint64_t room_for_sections = 64 << 20;
    if (head.left < sizeof(Elf64_Ehdr))
        return UINT64_MAX;
    if (memcmp(head.next, ELFMAG, SELFMAG) != 0 ||
        cursor_peek(head, offsetof(Elf64_Ehdr, e_type), 2) != ET_CORE)
        return 0;
    uint64_t size = cursor_peek(head, offsetof(Elf64_Ehdr, e_shoff), 8),
             count = cursor_peek(head, offsetof(Elf64_Ehdr, e_phnum), 2);
    struct elf_segment segment;
    if (!elf_headers_arch(head) || (count && !elf_headers_segment(head, count - 1, &segment)))
        return UINT64_MAX;
    for (size_t i = 0; elf_headers_segment(head, i, &segment); i++)
        size = MAX(size, segment.file_size ? segment.offset + segment.file_size : 0);
    return MIN(size, INT64_MAX) + room_for_sections;
}

/** Fill the block, unless the input ends first. A pipe may have been opened not to block. */
static struct cursor read_block(int fd, uint8_t *block, size_t size)
{
    size_t done = 0;
    for (ssize_t got = 1; done < size && got;) {
        got = read(fd, block + done, size - done);
        if (got < 0 && (errno != EAGAIN || poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) < 0))
            break;
        done += MAX(got, 0);
    }
    return cursor_over(block, done);
}

/** `in` is what has been read of `from` already. Returns 0 or an errno value. */
static int expand(const struct format *format, union decoder *decoder, struct cursor in, int from,
                  int to, bool *damaged)
{
    AUTO_FREE uint8_t *input = memory_zeroed(BLOCK_SIZE);
    AUTO_FREE uint8_t *output = memory_zeroed(BLOCK_SIZE);
    off_t written = 0;
    uint64_t useful = UINT64_MAX;
    enum progress progress = PROGRESS_MORE;
    while (progress != PROGRESS_BROKEN) {
        if (!in.left)
            in = read_block(from, input, BLOCK_SIZE);
        size_t offered = in.left, size = BLOCK_SIZE;
        enum progress step = format->step(decoder, &in, output, &size);
        if (!size && in.left == offered && step != PROGRESS_BROKEN)
            break;
        progress = step;
        if (!write_sparse(to, output, size, written))
            return errno;
        if (!written && size)
            useful = useful_size(cursor_over(output, size));
        written += (off_t)size;
        if ((uint64_t)written > useful)
            break;
        if (written >> 30 >= MAX_GIB || (useful != UINT64_MAX && useful >> 30 >= MAX_GIB))
            return EFBIG;
    }
    *damaged = progress != PROGRESS_STREAM_END && *format->magic;
    return ftruncate(to, written) == 0 ? 0 : errno;
}

static bool plain_start(union decoder *decoder)
{
    return decoder;
}

static enum progress plain_step(union decoder *decoder, struct cursor *in, uint8_t *out,
                                size_t *size)
{
    (void)decoder;
    *size = MIN(*size, in->left);
    if (*size)
        memcpy(out, cursor_take(in, *size), *size);
    return PROGRESS_STREAM_END;
}

static void plain_finish(union decoder *decoder)
{
    (void)decoder;
}

/** Containers that people take for cores. */
static struct error *name_container(const char *path, bool is_pipe, struct cursor head)
{
    const size_t max_preamble = 512;
    AUTO_ARENA struct arena arena = {0};
    const char *word = is_pipe ? "FILE" : text_shell_word(&arena, path);
    struct error *error = NULL;
    if (head.left >= 3 && memcmp(head.next, "BZh", 3) == 0)
        error = error_advise(
            error_create("%s is compressed by bzip2, which pyframes does not read", path),
            "bzip2 -dc %s | pyframes dump -", word);
    else if (head.left >= SELFMAG && memcmp(head.next, ELFMAG, SELFMAG) != 0 &&
             memmem(head.next, MIN(head.left, max_preamble),
                    "ProblemType:", strlen("ProblemType:")))
        error = error_advise(
            error_create("%s is an apport crash report, which holds a core as text", path),
            "apport-unpack %s unpacked && pyframes dump unpacked/CoreDump", word);
    return error;
}

struct error *decompress_core(const char *path, int *fd, bool *damaged)
{
    static const struct format plain_format = {"", plain_start, plain_step, plain_finish};
    AUTO_FREE uint8_t *input = memory_zeroed(BLOCK_SIZE);
    bool is_pipe = lseek(*fd, 0, SEEK_SET) != 0;
    struct cursor head = read_block(*fd, input, is_pipe ? BLOCK_SIZE : HOLE_SIZE);
    const struct format *format = format_of(head);
    struct error *error = format ? NULL : name_container(path, is_pipe, head);
    if (error || (!format && !is_pipe))
        return error;
    format = format ? format : &plain_format;
    if (!is_pipe) {
        lseek(*fd, 0, SEEK_SET);
        head.left = 0;
    }
    // /tmp is often in memory, which a core may not fit.
    const char *folder = secure_getenv("TMPDIR");
    if (!folder || !*folder)
        folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    AUTO_FREE char *name = memory_printf("%s/pyframes-XXXXXX", folder);
    int plain = mkostemp(name, O_CLOEXEC), code = errno;
    if (plain >= 0) {
        unlink(name);
        union decoder decoder;
        memset(&decoder, 0, sizeof(decoder));
        code =
            format->start(&decoder) ? expand(format, &decoder, head, *fd, plain, damaged) : ENOMEM;
        format->finish(&decoder);
    }
    if (plain < 0 || code) {
        memory_close_fd(&plain);
        return error_advise(error_create("cannot %s %s into %s: %s",
                                         format == &plain_format ? "copy" : "decompress", path,
                                         folder, strerror(code)),
                            "set TMPDIR to a folder with room for it; the limit is %d GiB",
                            MAX_GIB);
    }
    close(*fd);
    *fd = plain;
    return NULL;
}

bool decompress_head(int fd, void *ret, size_t size)
{
    uint8_t magic[8];
    const struct format *format =
        format_of(cursor_over(magic, MAX(pread(fd, magic, sizeof(magic), 0), 0)));
    if (!format)
        return pread(fd, ret, size, 0) == (ssize_t)size;
    const off_t max_input = 8 << 20;
    union decoder decoder;
    memset(&decoder, 0, sizeof(decoder));
    uint8_t input[16384];
    struct cursor in = cursor_over(input, 0);
    size_t done = 0;
    bool goes_on = format->start(&decoder);
    for (off_t offset = 0; goes_on && done < size && offset < max_input;) {
        if (!in.left) {
            ssize_t got = pread(fd, input, sizeof(input), offset);
            in = cursor_over(input, MAX(got, 0));
            offset += (off_t)in.left;
        }
        size_t offered = in.left, part = size - done;
        goes_on = format->step(&decoder, &in, (uint8_t *)ret + done, &part) != PROGRESS_BROKEN &&
                  (part || in.left < offered);
        done += part;
    }
    format->finish(&decoder);
    return done == size;
}
