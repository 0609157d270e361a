// A stand-in Vulkan driver. It passes calls on to lavapipe and injects faults (see fault.h). If
// STAND_IN_SPIRV names a folder, each shader that it is given is saved there.

#define _GNU_SOURCE
#define VK_NO_PROTOTYPES
#include "fault.h"
#include <dlfcn.h>
#include <vulkan/vulkan.h>

static PFN_vkGetDeviceProcAddr real_GetDeviceProcAddr;
static PFN_vkGetPhysicalDeviceProperties real_GetPhysicalDeviceProperties;
static PFN_vkGetPhysicalDeviceProperties2 real_GetPhysicalDeviceProperties2;
static PFN_vkCreateShaderModule real_CreateShaderModule;
static PFN_vkAllocateMemory real_AllocateMemory;
static PFN_vkCmdDispatch real_CmdDispatch;
static PFN_vkEndCommandBuffer real_EndCommandBuffer;

static void *lavapipe(const char *name) {
    return dlsym(dlopen("libvulkan_lvp.so", RTLD_NOW), name);
}

static void disguise(VkPhysicalDeviceProperties *properties) {
    if (fault("discrete")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (fault("version-1.0")) properties->apiVersion = VK_API_VERSION_1_0;
    if (fault("dozen")) {
        char *name = strdup(properties->deviceName);
        snprintf(properties->deviceName, sizeof properties->deviceName, "Microsoft Direct3D12 (%s)", name);
        free(name);
    }
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    real_GetPhysicalDeviceProperties(device, properties);
    disguise(properties);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
    real_GetPhysicalDeviceProperties2(device, properties);
    disguise(&properties->properties);
    for (VkBaseOutStructure *next = properties->pNext; next; next = next->pNext) {
        if (fault("dozen") && next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
            strcpy(((VkPhysicalDeviceDriverProperties *)next)->driverName, "Dozen");
    }
}

static void save(const VkShaderModuleCreateInfo *info) {
    static int count;
    char path[4096];
    snprintf(path, sizeof path, "%s/%d-%d.spv", getenv("STAND_IN_SPIRV"), getpid(), count++);
    FILE *file = fopen(path, "wb");
    fwrite(info->pCode, 1, info->codeSize, file);
    fclose(file);
}

// As on an Adreno 530, a table in private or function memory reads wrongly. All its entries become the
// first.
static void damage_tables(uint32_t *words, size_t count) {
    enum { HEADER = 5, OP_CONSTANT_COMPOSITE = 44, LONGER_THAN_A_VECTOR = 8 };
    for (size_t at = HEADER; at < count; at += words[at] >> 16) {
        size_t length = words[at] >> 16;
        if ((words[at] & 0xffff) != OP_CONSTANT_COMPOSITE || length < LONGER_THAN_A_VECTOR) continue;
        for (size_t entry = 4; entry < length; entry++) words[at + entry] = words[at + 3];
    }
}

static VkResult CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkShaderModule *module) {
    if (getenv("STAND_IN_SPIRV")) save(info);
    VkShaderModuleCreateInfo copy = *info;
    uint32_t *words = memcpy(malloc(info->codeSize), info->pCode, info->codeSize);
    if (fault("private-arrays")) damage_tables(words, info->codeSize / 4);
    copy.pCode = words;
    VkResult result = real_CreateShaderModule(device, &copy, allocator, module);
    free(words);
    return result;
}

// Each request for a dedicated allocation leaves the file `dedicated` behind.
static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    for (const VkBaseInStructure *next = info->pNext; next; next = next->pNext) {
        if (next->sType != VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO) continue;
        fclose(fopen("dedicated", "w"));
        if (fault("refuses-dedicated")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    return real_AllocateMemory(device, info, allocator, memory);
}

// As under Metal's watchdog, one command buffer is cut short and nothing reports it. That happens once
// in a test, after the file `watchdog` has appeared.
static VkCommandBuffer cut_short;

static void CmdDispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z) {
    int is_long = x > 1;
    if (is_long && unlink("watchdog") == 0) cut_short = buffer;
    if (buffer != cut_short) real_CmdDispatch(buffer, x, y, z);
}

static VkResult EndCommandBuffer(VkCommandBuffer buffer) {
    if (buffer == cut_short) cut_short = NULL;
    return real_EndCommandBuffer(buffer);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name);

static PFN_vkVoidFunction intercept(const char *name, PFN_vkVoidFunction real) {
#define INTERCEPT(call) \
    if (real && (strcmp(name, "vk" #call) == 0 || strcmp(name, "vk" #call "KHR") == 0)) \
        return real_##call = (PFN_vk##call)real, (PFN_vkVoidFunction)call;
    INTERCEPT(GetDeviceProcAddr)
    INTERCEPT(GetPhysicalDeviceProperties)
    INTERCEPT(GetPhysicalDeviceProperties2)
    INTERCEPT(CreateShaderModule)
    INTERCEPT(AllocateMemory)
    INTERCEPT(CmdDispatch)
    INTERCEPT(EndCommandBuffer)
    return real;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    return intercept(name, real_GetDeviceProcAddr(device, name));
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    return intercept(name, ((PFN_vkGetInstanceProcAddr)lavapipe(__func__))(instance, name));
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    return ((VkResult(*)(uint32_t *))lavapipe(__func__))(version);
}
