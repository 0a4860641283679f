/*
 * opencl finish|read|host: drives an OpenCL device, and waits for it in clFinish or in a blocking
 * read, or else keeps it waiting. Each line of input gets the share of time that it has waited
 * since the one before.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ITEMS 64

static const char *source = "kernel void churn(global float *data, int rounds) {"
                            "    float x = data[get_global_id(0)];"
                            "    for (int i = 0; i < rounds; i++) x = x * 0.999f + 1;"
                            "    data[get_global_id(0)] = x; }";

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffer;
static double waited;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void check(cl_int status)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

static void set_up(int rounds)
{
    static float zeros[ITEMS];
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    queue = clCreateCommandQueue(context, device, 0, NULL);
    kernel = clCreateKernel(program, "churn", NULL);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    check(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
}

__attribute__((noinline)) static void prepare_batch(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        for (volatile int i = 0; i < 10000; i++)
            ;
}

__attribute__((noinline)) static void run_step(int by_reading)
{
    float results[ITEMS];
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, NULL, 0, NULL, NULL));
    double start = now();
    if (by_reading)
        check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof results, results, 0, 0, 0));
    else
        check(clFinish(queue));
    waited += now() - start;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    int host = !strcmp(argv[1], "host"), by_reading = !strcmp(argv[1], "read");
    set_up(host ? 1 : 500000);
    run_step(by_reading);
    setlinebuf(stdout);
    puts("ready");
    char line[8];
    for (double since = now();;) {
        prepare_batch(host ? 0.1 : 0.005);
        run_step(by_reading);
        if (poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) <= 0)
            continue;
        if (!fgets(line, sizeof line, stdin))
            return 0;
        printf("%f\n", waited / (now() - since));
        since = now();
        waited = 0;
    }
}
