/* Device memory, which the host cannot touch, and pinned host memory, which a GPU can. */
#include "tests/sim/cuda/gpu.h"

#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256, POISON_FILE = 4 << 20 };

static region *regions;

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static size_t page(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* A protection key opens all device memory without a system call. -1 where the CPU has none. */
static int key(void)
{
    static int made = -2;
    if (made == -2)
        made = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    return made;
}

void sim_memory_open(bool open)
{
    if (key() >= 0) {
        pkey_set(key(), open ? 0 : PKEY_DISABLE_ACCESS);
        return;
    }
    for (region *r = regions; r; r = r->next)
        if (r->place >= 0)
            mprotect(r->pages, r->page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

static region *overlapping(uintptr_t start, size_t bytes)
{
    region *r = regions;
    while (r && (start >= (uintptr_t)r->start + r->bytes || start + bytes <= (uintptr_t)r->start))
        r = r->next;
    return r;
}

region *sim_region(const void *pointer)
{
    return overlapping((uintptr_t)pointer, 1);
}

int sim_place(const void *pointer, size_t bytes)
{
    const char *start = pointer;
    const region *r = sim_region(pointer);
    if (r && bytes > (size_t)(r->start + r->bytes - start))
        sim_die("%zu bytes at offset %td overrun an allocation of %zu", bytes, start - r->start,
                r->bytes);
    return r ? r->place : PAGEABLE;
}

void sim_reach(int device, const void *pointer, size_t bytes, const char *who)
{
    int place = sim_place(pointer, bytes);
    if (place == PAGEABLE)
        sim_die("%s was given host memory that is not pinned", who);
    if (place != PINNED && place != device)
        sim_die("%s on GPU %d was given memory of GPU %d", who, device, place);
}

static void add(region made)
{
    made.next = regions;
    regions = memcpy(sim_zeroed(sizeof made), &made, sizeof made);
}

/* Copy-on-write, so that scratch which a test never reaches costs nothing. */
static void poison(char *pages, size_t bytes)
{
    static int file = -1;
    if (file < 0) {
        file = memfd_create("poison", MFD_CLOEXEC);
        void *content = memset(sim_zeroed(POISON_FILE), POISON, POISON_FILE);
        if (write(file, content, POISON_FILE) != POISON_FILE)
            sim_die("cannot create the file that fills new memory");
        free(content);
    }
    for (size_t at = 0; at < bytes; at += POISON_FILE) {
        size_t piece = bytes - at < POISON_FILE ? bytes - at : POISON_FILE;
        if (mmap(pages + at, piece, PROT_NONE, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED)
            sim_die("cannot map %zu bytes", bytes);
    }
}

static void protect(const region *r)
{
    if (r->place >= 0 && key() >= 0)
        pkey_mprotect(r->pages, r->page_bytes, PROT_READ | PROT_WRITE, key());
    else
        mprotect(r->pages, r->page_bytes, PROT_READ | PROT_WRITE);
    sim_memory_open(false);
}

void sim_map_file(const region *r, int file)
{
    if (mmap(r->pages, r->page_bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
        sim_die("cannot map %zu shared bytes", r->page_bytes);
    protect(r);
}

cudaError_t sim_allocate(void **pointer, size_t bytes, int place, origin from)
{
    *pointer = NULL;
    if (!bytes)
        return cudaSuccess;
    size_t page_bytes = round_up(bytes, page());
    char *pages = mmap(NULL, page_bytes + page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return sim_error(cudaErrorMemoryAllocation);
    poison(pages, page_bytes);
    /* As close to the faulting page as the alignment allows. */
    *pointer = pages + page_bytes - round_up(bytes, ALIGNMENT);
    add((region){*pointer, bytes, place, from, pages, .page_bytes = page_bytes});
    protect(regions);
    return cudaSuccess;
}

static void check_margin(const char *from, const char *to)
{
    sim_memory_open(true);
    for (; from < to; from++)
        if ((unsigned char)*from != POISON)
            sim_die("something wrote just outside an allocation");
    sim_memory_open(false);
}

void sim_release(void *pointer, bool on_device, origin from)
{
    region **link = &regions;
    while (*link && (*link)->start != pointer)
        link = &(*link)->next;
    region *r = *link;
    if (!r || (r->place >= 0) != on_device || r->origin != from)
        sim_die("%p is released twice, or by the wrong function", pointer);
    if (r->importers)
        sim_end_sharing(r);
    if (r->pages) {
        check_margin(r->pages, r->start);
        check_margin(r->start + r->bytes, r->pages + r->page_bytes);
        munmap(r->pages, r->page_bytes + page());
    }
    *link = r->next;
    free(r);
}

/* As CUDA does, it first waits for the whole GPU. */
static cudaError_t release(void *pointer, bool on_device, origin from)
{
    if (pointer) {
        sim_drain();
        sim_release(pointer, on_device, from);
    }
    return cudaSuccess;
}

void sim_forget_registrations(void)
{
    for (region *r = regions, *next; r; r = next) {
        next = r->next;
        if (r->origin == FROM_REGISTERING)
            sim_release(r->start, false, FROM_REGISTERING);
    }
}

cudaError_t cudaMalloc(void **pointer, size_t bytes)
{
    SIM_CALL(__func__);
    return sim_allocate(pointer, bytes, sim_device(), FROM_MALLOC);
}

cudaError_t cudaFree(void *pointer)
{
    SIM_CALL(__func__);
    return release(pointer, true, FROM_MALLOC);
}

cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t handle)
{
    SIM_CALL(__func__);
    return sim_allocate(pointer, bytes, sim_stream_device(sim_stream(handle)), FROM_POOL);
}

typedef struct freeing {
    work work;
    void *pointer;
} freeing;

static bool run_freeing(work *self)
{
    sim_release(((freeing *)self)->pointer, true, FROM_POOL);
    return true;
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t handle)
{
    SIM_CALL(__func__);
    freeing *added = sim_zeroed(sizeof *added);
    *added = (freeing){{.run = run_freeing}, pointer};
    sim_queue(sim_stream(handle), &added->work);
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    SIM_CALL(__func__);
    return sim_allocate(pointer, bytes, PINNED, FROM_MALLOC);
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes)
{
    return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *pointer)
{
    SIM_CALL(__func__);
    return release(pointer, false, FROM_MALLOC);
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    SIM_CALL(__func__);
    if (!pointer || !bytes)
        return sim_error(cudaErrorInvalidValue);
    if (overlapping((uintptr_t)pointer, bytes))
        return sim_error(cudaErrorHostMemoryAlreadyRegistered);
    add((region){.start = pointer, .bytes = bytes, .place = PINNED, .origin = FROM_REGISTERING});
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *pointer)
{
    SIM_CALL(__func__);
    if (sim_place(pointer, 0) != PINNED)
        return sim_error(cudaErrorHostMemoryNotRegistered);
    return release(pointer, false, FROM_REGISTERING);
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *pointer, unsigned flags)
{
    SIM_CALL(__func__);
    if (flags || sim_place(pointer, 0) != PINNED)
        return sim_error(cudaErrorInvalidValue);
    *on_device = pointer;
    return cudaSuccess;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): CUDA's signature */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr pointer)
{
    SIM_LOCKED;
    const region *r = overlapping(pointer, 1);
    int type = r && r->place >= 0 ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    for (unsigned i = 0; i < count; i++) {
        int *answer = answers[i];
        switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *answer = r ? type : 0; break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(bool *)answers[i] = false; break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
            /* Pinned memory has the ordinal of some GPU, so that alone does not tell them apart. */
            *answer = !r ? -2 : r->place == PINNED ? 0 : r->place;
            break;
        default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}
