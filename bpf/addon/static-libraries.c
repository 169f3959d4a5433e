/* Distributions build libbpf.a and libelf.a for executables. Two things in them do not fit a shared object. */
#include <stdio.h>

/* libbpf expects `stderr` within reach of its code. The linker's --wrap points it at this copy. */
extern FILE *__real_stderr;
FILE *__wrap_stderr;

__attribute__((constructor)) static void copy_stderr(void)
{
	__wrap_stderr = __real_stderr;
}

/* libelf's error state is thread-local in an executable's way. These functions keep its object file out of the link. */
static __thread int last_error;

void __libelf_seterrno(int error)
{
	last_error = error;
}

int elf_errno(void)
{
	int error = last_error;
	last_error = 0;
	return error;
}

const char *elf_errmsg(int error)
{
	static __thread char message[32];
	snprintf(message, sizeof(message), "libelf error %d", error > 0 ? error : last_error);
	return message;
}
