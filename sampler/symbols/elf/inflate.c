#include "sampler/symbols/elf/inflate.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <endian.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#define ALWAYS_ALLOWED (32 << 20)
#define RATIO_LIMIT 64 /* large DWARF shrinks by 3 to 20 times */
#define SIZE_LIMIT (UINT64_C(4) << 30)
#define HUGE_PAGE (2 << 20)
#define XZ_MEMORY_LIMIT (128 << 20)
#define COMPRESS_ZSTD 2 /* older elf.h lacks ELFCOMPRESS_ZSTD */

static bool is_plausible(uint64_t size, struct span packed)
{
    return size &&
           (size <= ALWAYS_ALLOWED || (size <= SIZE_LIMIT && size / RATIO_LIMIT <= packed.size));
}

/* Loaded on demand: few files need it, and old systems lack it. */
static bool run_zstd(uint8_t *bytes, size_t size, struct span packed)
{
    void *library = dlopen("libzstd.so.1", RTLD_NOW);
    if (!library)
        return false;
    size_t (*decompress)(void *, size_t, const void *, size_t) = dlsym(library, "ZSTD_decompress");
    bool done = decompress && decompress(bytes, size, packed.bytes, packed.size) == size;
    dlclose(library);
    return done;
}

/* Where it is installed: it takes under half of zlib's time, most of a short run over libc. */
static bool run_libdeflate(uint8_t *bytes, size_t size, struct span packed)
{
    void *library = dlopen("libdeflate.so.0", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return false;
    void *(*create)(void) = dlsym(library, "libdeflate_alloc_decompressor");
    void (*destroy)(void *) = dlsym(library, "libdeflate_free_decompressor");
    int (*decompress)(void *, const void *, size_t, void *, size_t, size_t *) =
        dlsym(library, "libdeflate_zlib_decompress");
    void *state = create && destroy && decompress ? create() : NULL;
    bool done = state && decompress(state, packed.bytes, packed.size, bytes, size, NULL) == 0;
    if (state)
        destroy(state);
    dlclose(library);
    return done;
}

static bool run_zlib(uint8_t *bytes, size_t size, struct span packed)
{
    if (run_libdeflate(bytes, size, packed))
        return true;
    uLongf made = size;
    return uncompress(bytes, &made, packed.bytes, packed.size) == Z_OK && made == size;
}

/* Not xmalloc: the run can go on without this file. Small pages cost half as much as inflating. */
static uint8_t *allocate(size_t size)
{
    void *bytes;
    if (size < HUGE_PAGE)
        return malloc(size);
    if (posix_memalign(&bytes, HUGE_PAGE, size))
        return NULL;
    madvise(bytes, size, MADV_HUGEPAGE);
    return bytes;
}

uint8_t *inflate_section(struct span packed, bool old_style, size_t *size)
{
    struct __attribute__((packed)) {
        char magic[4];
        uint64_t size;
    } old;
    Elf64_Chdr header;
    size_t header_size = old_style ? sizeof old : sizeof header;
    if (packed.size <= header_size)
        return NULL;
    memcpy(old_style ? (void *)&old : &header, packed.bytes, header_size);
    if (old_style)
        header = (Elf64_Chdr){.ch_type = ELFCOMPRESS_ZLIB, .ch_size = be64toh(old.size)};
    packed = (struct span){packed.bytes + header_size, packed.size - header_size};
    *size = header.ch_size;
    uint8_t *bytes = is_plausible(*size, packed) ? allocate(*size) : NULL;
    if (bytes && ((header.ch_type == ELFCOMPRESS_ZLIB && run_zlib(bytes, *size, packed)) ||
                  (header.ch_type == COMPRESS_ZSTD && run_zstd(bytes, *size, packed))))
        return bytes;
    free(bytes);
    return NULL;
}

uint8_t *inflate_xz(struct span packed, size_t *size)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
    stream.next_in = packed.bytes;
    stream.avail_in = packed.size;
    uint8_t *bytes = NULL;
    for (size_t room = 64 << 10; status == LZMA_OK && is_plausible(room, packed); room *= 2) {
        bytes = xreallocarray(bytes, room, 1);
        stream.next_out = bytes + stream.total_out;
        stream.avail_out = room - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    if (status == LZMA_STREAM_END)
        return bytes;
    free(bytes);
    return NULL;
}
