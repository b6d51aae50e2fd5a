#include <CL/cl_version.h>
#include <answer.h>
#include <sample.h>

#ifdef BROKEN
#error the sample is broken
#endif

int main(void) {
    return !(ANSWER == 42 && HAVE_UNISTD_H && FROM_LIBRARY && FROM_TARGET && FROM_DEPENDENCY && FROM_FIX);
}
