#include "sampler/core/notes.h"

#include <gelf.h>
#include <signal.h>
#include <string.h>

/* The starts of the kernel's struct elf_prstatus, struct elf_prpsinfo and siginfo_t. */
struct thread_note {
    int32_t info[3];
    int16_t signal;
    uint64_t pending, blocked;
    int32_t tid, parent, group, session;
    uint64_t times[8];
};

struct process_note {
    char state[4];
    uint64_t flags;
    uint32_t uid, gid;
    int32_t pid, parent, group, session;
    char name[16];
};

struct signal_note {
    int32_t number, error, code;
    union {
        uint64_t address;
        int32_t sender;
    };
};

struct note {
    const uint8_t *bytes;
    size_t size;
};

/* Copies the next bytes, which need not be aligned. */
static bool take(struct note *note, void *copy, size_t size)
{
    if (note->size < size)
        return false;
    memcpy(copy, note->bytes, size);
    *note = (struct note){note->bytes + size, note->size - size};
    return true;
}

/* A debugger also writes down the signals with which it stops a program that then goes on. */
static bool is_fatal(const struct core_file *core, int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGSYS || number == SIGQUIT || number == SIGXCPU ||
           number == SIGXFSZ || (number == SIGTRAP && !core->by_debugger);
}

static void take_thread(struct core_file *core, struct note note)
{
    struct thread_note status;
    struct core_thread thread = {0};
    if (!take(&note, &status, sizeof status) || status.tid <= 0 ||
        !take(&note, &thread.registers, arch_find(core->machine)->stop_size) ||
        core->threads.count > LIMIT_THREADS)
        return;
    thread.tid = status.tid;
    if (!core->threads.count && is_fatal(core, status.signal))
        core->signal = (struct fatal_signal){.number = status.signal, .tid = status.tid};
    VECTOR_PUSH(&core->threads, thread);
}

static void take_process(struct core_file *core, struct note note)
{
    struct process_note process;
    if (!take(&note, &process, sizeof process))
        return;
    core->pid = process.pid;
    core->parent = process.parent > 0 ? process.parent : 0;
    memcpy(core->name, process.name, sizeof core->name - 1);
}

/* gdb writes one for each thread. */
static void take_signal(struct core_file *core, struct note note)
{
    struct fatal_signal *signal = &core->signal;
    struct signal_note info;
    if (core->threads.count != 1 || !take(&note, &info, sizeof info) || !signal->number ||
        info.number != signal->number)
        return;
    signal->code = info.code;
    if (info.code == SI_USER || info.code == SI_TKILL || info.code == SI_QUEUE) {
        signal->origin = info.sender == core->pid ? SIGNAL_RAISED : SIGNAL_SENT;
        signal->sender = info.sender > 0 ? info.sender : 0;
    } else if (info.code > 0 && info.code != SI_KERNEL && info.number != SIGSYS) {
        signal->origin = SIGNAL_FAULT;
        signal->address = info.address;
    } else {
        signal->origin = SIGNAL_KERNEL;
    }
}

static void take_auxv(struct core_file *core, struct note note)
{
    for (uint64_t pair[2]; take(&note, pair, sizeof pair);) {
        if (pair[0] == AT_ENTRY)
            core->auxv.entry = pair[1];
        else if (pair[0] == AT_SYSINFO_EHDR)
            core->auxv.vdso = pair[1];
        else if (pair[0] == AT_RANDOM)
            core->auxv.random = pair[1];
        else if (pair[0] == AT_EXECFN)
            core->auxv.execfn = pair[1];
    }
}

/* A count and a page size; each mapping's start, end and first page; then all their paths. */
static void take_files(struct core_file *core, struct note note)
{
    uint64_t head[2], range[3];
    if (!take(&note, head, sizeof head) || head[0] > note.size / sizeof range)
        return;
    struct note paths = {note.bytes + head[0] * sizeof range, note.size - head[0] * sizeof range};
    for (uint64_t i = 0; i < head[0] && take(&note, range, sizeof range); i++) {
        size_t length = strnlen((const char *)paths.bytes, paths.size);
        if (length == paths.size)
            return;
        if (range[0] < range[1])
            VECTOR_PUSH(&core->files,
                        (struct core_mapped_file){range[0], range[1], range[2] * head[1],
                                                  xstrdup((const char *)paths.bytes)});
        paths = (struct note){paths.bytes + length + 1, paths.size - length - 1};
    }
}

static void take_note(struct core_file *core, uint32_t type, struct note note)
{
    if (type == NT_PRSTATUS)
        take_thread(core, note);
    else if (type == NT_PRPSINFO)
        take_process(core, note);
    else if (type == NT_SIGINFO)
        take_signal(core, note);
    else if (type == NT_AUXV)
        take_auxv(core, note);
    else if (type == NT_FILE)
        take_files(core, note);
}

bool notes_read(struct core_file *core, Elf *elf, uint64_t offset, uint64_t size,
                struct note_budget *budget)
{
    if (!size || size > budget->bytes || !budget->segments)
        return !size;
    *budget = (struct note_budget){budget->bytes - size, budget->segments - 1};
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)offset, size, ELF_T_NHDR);
    GElf_Nhdr header;
    size_t at = 0, name, contents;
    for (size_t next; data && (next = gelf_getnote(data, at, &header, &name, &contents));
         at = next) {
        const uint8_t *bytes = data->d_buf;
        if (header.n_namesz == sizeof "CORE" && !memcmp(bytes + name, "CORE", sizeof "CORE"))
            take_note(core, header.n_type, (struct note){bytes + contents, header.n_descsz});
    }
    return at == size;
}
