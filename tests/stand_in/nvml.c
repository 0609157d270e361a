// A stand-in for NVIDIA's management library. It has three cards: the first is denied to this user, the
// second has fallen off the bus, and the third answers unless the fault `all-denied` is named.

#include "fault.h"
#include <stdint.h>

enum { SUCCESS = 0, NO_PERMISSION = 4, GPU_IS_LOST = 15 };

struct pci_info {
    char old_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
};

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *version, unsigned room) {
    return snprintf(version, room, "580.65.06"), SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    return *count = 3, SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *card) {
    return index == 0 || fault("all-denied") ? NO_PERMISSION : (*card = index, SUCCESS);
}

int nvmlDeviceGetPciInfo_v3(uintptr_t card, struct pci_info *info) {
    return card == 1 ? GPU_IS_LOST : (*info = (struct pci_info){.bus = card}, SUCCESS);
}

int nvmlDeviceGetName(uintptr_t card, char *name, unsigned room) {
    return snprintf(name, room, "Card %d", (int)card), SUCCESS;
}

int nvmlDeviceGetTemperature(uintptr_t card, int sensor, unsigned *celsius) {
    return *celsius = 61, SUCCESS;
}
