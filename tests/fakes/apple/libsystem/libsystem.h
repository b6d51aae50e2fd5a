/* Makes glibc look like Apple's C library, so that the `portable` headers can run on Linux.
 * Force-include it first, and link libsystem.c with -Wl,--wrap=fcntl,--wrap=pthread_kill. */
#ifndef FAKE_LIBSYSTEM_H
#define FAKE_LIBSYSTEM_H

/* The POSIX of 1995 has none of the calls that `portable` supplies. */
#undef _GNU_SOURCE
#define _POSIX_C_SOURCE 199506L
#define _XOPEN_SOURCE 500
#define _BITS_CPU_SET_H 1
#define __ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__ 101100

#define F_PREALLOCATE 42
#define F_ALLOCATEALL 4
#define F_PEOFPOSMODE 3

typedef struct {
  unsigned fst_flags;
  int fst_posmode;
  long fst_offset, fst_length, fst_bytesalloc;
} fstore_t;

#ifdef __cplusplus
extern "C" {
#endif

int posix_memalign(void **, __SIZE_TYPE__, __SIZE_TYPE__);

/* What the pretended Mac answers, and what it was last asked. */
extern struct fake_mac {
  int cpus;
  unsigned long ticks;
  unsigned tick_numer, tick_denom;
  int preallocate_error;
  long preallocated;
  int affinity_tag;
} fake_mac;

#ifdef __cplusplus
}
#endif

#endif
