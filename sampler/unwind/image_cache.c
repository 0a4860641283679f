#include "sampler/unwind/image_cache.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Images last until the run ends, so a target that keeps making new ones must meet a limit. */
enum {
    MAX_IMAGES = 16384,
    MAX_ANONYMOUS = 4096,
    MAX_ROOTS = 128,
    MAX_COPIED = 1 << 30, /* bytes, in all images that came from memory */
};

struct image_cache {
    VECTOR(struct cached_image *) images;
    struct table by_file; /* by device and inode, which are 0 for the vDSO */
    struct table by_path; /* those without bytes */
    struct table roots;   /* descriptors, by mount namespace, device and inode */
    size_t anonymous, copied;
};

struct image_cache *image_cache_create(void)
{
    return NEW(struct image_cache);
}

static void cached_image_destroy(struct cached_image *cached)
{
    for (size_t i = 0; i < ARRAY_LENGTH(cached->rules); i++)
        table_deinit(&cached->rules[i]);
    cfi_deinit(&cached->cfi);
    fingerprint_deinit(&cached->fingerprint);
    if (!cached->file.bytes)
        free(cached->image.bytes);
    elf_file_close(&cached->file);
    free((char *)cached->image.path);
    free((char *)cached->image.jitdump);
    free(cached);
}

void image_cache_destroy(struct image_cache *cache)
{
    if (!cache)
        return;
    VECTOR_FOR_EACH (cached, &cache->images)
        cached_image_destroy(*cached);
    VECTOR_DEINIT(&cache->images);
    TABLE_FOR_EACH (int, fd, &cache->roots)
        close(*fd);
    table_deinit(&cache->roots);
    table_deinit(&cache->by_file);
    table_deinit(&cache->by_path);
    free(cache);
}

void requester_init(struct requester *requester, const struct target_reader *target)
{
    *requester = (struct requester){.target = *target, .root_fd = -1};
    credentials_init_unknown(&requester->identity.user);
}

void requester_update(struct requester *requester, struct image_cache *cache)
{
    struct target_identity *identity = &requester->identity;
    if (!target_identify(&requester->target, identity) || !identity->root[0])
        return;
    int *shared = table_find(&cache->roots, identity->root, sizeof identity->root);
    if (!shared && table_count(&cache->roots) < MAX_ROOTS) {
        int fd = target_open_root(&requester->target);
        if (fd < 0)
            return;
        shared =
            table_get(&cache->roots, identity->root, sizeof identity->root, sizeof *shared, NULL);
        *shared = fd;
    }
    requester->root_fd = shared ? *shared : -1;
}

static struct cached_image *cached_image_create(const char *path, const struct requester *requester)
{
    struct cached_image *cached = NEW(struct cached_image);
    cached->image = (struct image){
        .path = xstrdup(path), .root_fd = requester->root_fd, .user = requester->identity.user};
    return cached;
}

/* Takes over `fd`, and keeps the file only if it is the mapped one. */
static bool map_if_same(int fd, const struct mapping *mapping, struct elf_file *file)
{
    if (!elf_file_map(fd, file))
        return false;
    /* On overlayfs and btrfs, stat and maps give different numbers for one file. */
    if ((file->device == mapping->device && file->inode == mapping->inode) ||
        maps_same_file(file->bytes, mapping))
        return true;
    elf_file_close(file);
    return false;
}

static bool open_by_path(struct file_access access, const struct mapping *mapping,
                         struct elf_file *file)
{
    /* Paths in maps start from our own root where they can, as for a target in a chroot. */
    const int roots[] = {access.root_fd, -1};
    for (size_t i = 0; i < ARRAY_LENGTH(roots) && !mapping->deleted; i++) {
        access.root_fd = roots[i];
        if (map_if_same(file_open(access, mapping->path), mapping, file))
            return true;
    }
    return false;
}

static struct file_access access_of(const struct requester *requester)
{
    return (struct file_access){.root_fd = requester->root_fd, .user = &requester->identity.user};
}

/* Never in another user's namespace, which would gain a process with our rights. */
static bool open_inside(const struct requester *requester, const struct mapping *mapping,
                        struct elf_file *file)
{
    if (mapping->deleted || requester->identity.user.uid != geteuid() ||
        !map_if_same(target_open_inside(&requester->target, mapping->path), mapping, file))
        return false;
    file->inode = mapping->inode;
    return true;
}

/* A daemon that has given up root may no longer reach its own files. We may, but no others. */
static bool open_mapped(const struct requester *requester, const struct mapping *mapping,
                        struct elf_file *file)
{
    struct stat mapped = {.st_dev = mapping->device, .st_ino = mapping->inode};
    struct file_access only_it = {
        .root_fd = requester->root_fd, .trusted_links_only = true, .expected = &mapped};
    return open_by_path(access_of(requester), mapping, file) ||
           map_if_same(target_open_mapped(&requester->target, mapping), mapping, file) ||
           open_by_path(only_it, mapping, file) || open_inside(requester, mapping, file);
}

static bool place_file(struct cached_image *cached, const struct target_reader *target,
                       const struct mapping *mapping, uint64_t *bias, bool must_match)
{
    struct image *image = &cached->image;
    if (cached->file.bytes) {
        image->bytes = cached->file.bytes;
        image->size = cached->file.size;
        image->modified_unix_ns = cached->file.modified_unix_ns;
    }
    fingerprint_init(&cached->fingerprint, image);
    if (cached->fingerprint.is_build_id) {
        image->build_id = cached->fingerprint.bytes;
        image->build_id_size = cached->fingerprint.size;
    }
    enum match match = loaded_image_find_bias(target, mapping, image, &cached->fingerprint, bias);
    return must_match ? match == MATCH_YES && image->build_id : match != MATCH_NO;
}

/* The places to get an image from, best first. */
enum source {
    SOURCE_MAPPED_FILE,
    SOURCE_SAME_BUILD,
    SOURCE_MEMORY,
    SOURCE_COUNT
};

static bool load_from(enum source source, struct cached_image *cached,
                      const struct requester *requester, const struct mapping *mapping)
{
    if (source == SOURCE_MEMORY)
        return loaded_image_copy(&requester->target, mapping, &cached->image);
    if (mapping->kind != MAPPING_FILE)
        return false;
    if (source == SOURCE_SAME_BUILD) /* reinstalled since the process started */
        return elf_file_map(file_open(access_of(requester), mapping->path), &cached->file);
    return open_mapped(requester, mapping, &cached->file);
}

static struct cached_image *load(struct image_cache *cache, const struct requester *requester,
                                 const struct mapping *mapping, uint64_t *bias)
{
    enum source limit = cache->copied < MAX_COPIED ? SOURCE_COUNT : SOURCE_MEMORY;
    for (enum source source = 0; source < limit && cache->images.count < MAX_IMAGES; source++) {
        struct cached_image *cached = cached_image_create(mapping->path, requester);
        if (load_from(source, cached, requester, mapping) &&
            place_file(cached, &requester->target, mapping, bias, source == SOURCE_SAME_BUILD)) {
            cached->image.is_closed = cached->image.from_memory && !mapping->deleted &&
                                      requester->target.operations->open_inside;
            cache->copied += source == SOURCE_MEMORY ? cached->image.size : 0;
            VECTOR_PUSH(&cache->images, cached);
            return cached;
        }
        cached_image_destroy(cached);
    }
    return NULL;
}

/* A file can be written over, and the inode of one that we do not hold can be given out again. */
static bool holds_unchanged_file(const struct cached_image *cached, const struct mapping *mapping)
{
    const struct fingerprint *fingerprint = &cached->fingerprint;
    const uint8_t *now = image_bytes_at(&cached->image, fingerprint->address, fingerprint->size);
    return cached->file.bytes && cached->file.inode == mapping->inode && now &&
           memcmp(now, fingerprint->bytes, fingerprint->size) == 0;
}

struct cached_image *image_cache_load(struct image_cache *cache, const struct requester *requester,
                                      const struct mapping *mapping, uint64_t *bias)
{
    uint64_t key[] = {mapping->device, mapping->inode};
    struct cached_image **known = table_find(&cache->by_file, key, sizeof key);
    if (known) {
        struct cached_image *cached = *known;
        enum match match = loaded_image_find_bias(&requester->target, mapping, &cached->image,
                                                  &cached->fingerprint, bias);
        bool same_file = match != MATCH_YES && holds_unchanged_file(cached, mapping);
        /* The vDSO is the kernel's, and so the same in a process that has ended. */
        if (match == MATCH_YES ||
            (match == MATCH_UNKNOWN && (same_file || mapping->kind == MAPPING_VDSO)))
            return cached;
        if (same_file)
            return NULL;
    }
    struct cached_image *cached = load(cache, requester, mapping, bias);
    if (cached) {
        known = table_get(&cache->by_file, key, sizeof key, sizeof *known, NULL);
        *known = cached;
    }
    return cached;
}

struct cached_image *image_cache_opaque(struct image_cache *cache, const char *path)
{
    if (cache->images.count >= MAX_IMAGES && !table_find(&cache->by_path, path, strlen(path)))
        path = "[unknown]";
    struct cached_image **known =
        table_get(&cache->by_path, path, strlen(path), sizeof *known, NULL);
    if (!*known) {
        *known = cached_image_create(path, &(struct requester){.root_fd = -1});
        VECTOR_PUSH(&cache->images, *known);
    }
    return *known;
}

/* A runtime maps its jitdump file as code, so that profilers can find it. */
static void find_jit(const struct maps *maps, struct image *image)
{
    static const struct {
        const char *pattern;
        enum jit jit;
    } files[] = {{"libjvm.so", JIT_JVM},
                 {"node", JIT_NODE},
                 {"nodejs", JIT_NODE},
                 {"libnode.so*", JIT_NODE},
                 {"libjulia*", JIT_JULIA}};
    AUTO_FREE char *dump = xasprintf("jit-%d.dump", image->inner_pid);
    VECTOR_FOR_EACH (mapping, &maps->mappings) {
        const char *name = text_base_name(mapping->path);
        if (!image->jitdump && !mapping->deleted && strcmp(name, dump) == 0)
            image->jitdump = xstrdup(mapping->path);
        for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
            if (fnmatch(files[i].pattern, name, 0) == 0)
                image->jit = files[i].jit;
    }
}

struct cached_image *image_cache_anonymous(struct image_cache *cache,
                                           const struct requester *requester,
                                           const struct maps *maps)
{
    if (cache->anonymous == MAX_ANONYMOUS)
        return image_cache_opaque(cache, "[anon]");
    cache->anonymous++;
    struct cached_image *cached = cached_image_create("[anon]", requester);
    cached->image.inner_pid = requester->identity.inner_pid;
    cached->image.pid = requester->target.pid;
    find_jit(maps, &cached->image);
    VECTOR_PUSH(&cache->images, cached);
    return cached;
}
