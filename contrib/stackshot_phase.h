/*
 * Lets a C or C++ program name its current phase, for stackshot's --phase and --show phases.
 *
 *     stackshot_phase("solve");
 *     ...
 *     stackshot_phase(0);
 *
 * The call is one store, and there is nothing to link. The phase is the whole process's. The text
 * is not copied, so it must last: a literal is best. Its first 63 bytes count. MIT licence.
 */
#ifndef STACKSHOT_PHASE_H
#define STACKSHOT_PHASE_H

#if defined(__linux__) && defined(__GNUC__) && defined(__LP64__)

#ifdef __cplusplus
extern "C" {
#endif
/* Weak and exported, so that all files and libraries of a program share one. */
extern const char *volatile stackshot_phase_name;
/* NOLINTNEXTLINE(misc-definitions-in-headers) */
__attribute__((weak, used, visibility("default"))) const char *volatile stackshot_phase_name;
#ifdef __cplusplus
}
#endif

/*
 * A note outlives `strip`. It holds the distance to an anchor: a signature, then the address of
 * the variable that the dynamic linker chose for this module.
 */
__asm__(".pushsection .data.rel.ro.stackshot, \"aw\", %progbits\n"
        ".balign 8\n"
        "1: .ascii \"ss:phase\"\n"
        ".quad stackshot_phase_name\n"
        ".popsection\n"
        ".pushsection .note.stackshot, \"a\", %note\n"
        ".balign 4\n"
        ".long 10, 4, 0x50484153\n"
        ".asciz \"stackshot\"\n"
        ".balign 4\n"
        ".long 1b - .\n"
        ".popsection\n");

static __inline__ void stackshot_phase(const char *name)
{
    /* The barriers cost no instruction, and keep the compiler from moving work across the store. */
    __asm__ __volatile__("" : : : "memory");
    stackshot_phase_name = name;
    __asm__ __volatile__("" : : : "memory");
}

#else
#define stackshot_phase(name) ((void)(name))
#endif

#endif
