// Has the first Vulkan device compile one of adit's SPIR-V files, and prints what its compiler says of it.

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define CHECK(call) if ((call) < 0) return fprintf(stderr, "%s failed\n", #call), 1

int main(int count, char **arguments) {
    static uint32_t code[1 << 20];
    FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    if (!file) return fprintf(stderr, "usage: statistics KERNEL-FORM.spv\n"), 2;
    size_t size = fread(code, 1, sizeof code, file);
    const char *entry = strtok(basename(arguments[1]), "-");

    VkInstance instance;
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_1};
    CHECK(vkCreateInstance(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application}, NULL, &instance));
    VkPhysicalDevice gpu = NULL;
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu));

    // Mali's driver lacks the extension, and prints its statistics itself.
    VkDevice device;
    const char *extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature = {
        TYPE(PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR), .pipelineExecutableInfo = VK_TRUE};
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo wanted = {TYPE(DEVICE_CREATE_INFO), .pNext = &feature, .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue, .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
    int has_statistics = vkCreateDevice(gpu, &wanted, NULL, &device) == VK_SUCCESS;
    wanted.pNext = NULL, wanted.enabledExtensionCount = 0;
    if (!has_statistics) CHECK(vkCreateDevice(gpu, &wanted, NULL, &device));

    // No kernel has more than four buffers or 128 bytes of arguments.
    VkDescriptorSetLayoutBinding bindings[4];
    for (uint32_t i = 0; i < 4; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayout set;
    CHECK(vkCreateDescriptorSetLayout(device, &(VkDescriptorSetLayoutCreateInfo){
        TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = 4, .pBindings = bindings}, NULL, &set));
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1, .pSetLayouts = &set, .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, 128}}, NULL, &layout));
    VkShaderModule module;
    CHECK(vkCreateShaderModule(device, &(VkShaderModuleCreateInfo){
        TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = size, .pCode = code}, NULL, &module));
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &(VkComputePipelineCreateInfo){
        TYPE(COMPUTE_PIPELINE_CREATE_INFO), .flags = has_statistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0, .layout = layout,
        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = entry},
    }, NULL, &pipeline));
    if (!has_statistics) return 0;

    VkPipelineExecutableStatisticKHR statistics[64];
    uint32_t found = 64;
    for (uint32_t i = 0; i < found; i++) statistics[i] = (VkPipelineExecutableStatisticKHR){TYPE(PIPELINE_EXECUTABLE_STATISTIC_KHR)};
    PFN_vkGetPipelineExecutableStatisticsKHR get = (void *)vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR");
    CHECK(get(device, &(VkPipelineExecutableInfoKHR){TYPE(PIPELINE_EXECUTABLE_INFO_KHR), .pipeline = pipeline}, &found, statistics));
    for (uint32_t i = 0; i < found; i++) printf("%s: %llu\n", statistics[i].name, (unsigned long long)statistics[i].value.u64);
}
