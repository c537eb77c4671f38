/* A plugin for QEMU that prints how many instructions a program of one thread has run. Debian ships no header for
 * plugins, so the few functions of version 1 of their interface are declared here. */

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*on_translation)(uint64_t plugin, void *block));
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*on_run)(unsigned cpu, void *data), int flags, void *data);
void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*on_exit)(uint64_t plugin, void *data), void *data);
size_t qemu_plugin_tb_n_insns(const void *block);

int qemu_plugin_version = 1;
static uint64_t count;

static void on_run(unsigned cpu, void *length) { count += (uintptr_t)length; }

static void on_translation(uint64_t plugin, void *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_run, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void on_exit(uint64_t plugin, void *data) { dprintf(1, "%" PRIu64 "\n", count); }

int qemu_plugin_install(uint64_t plugin) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_atexit_cb(plugin, on_exit, NULL);
    return 0;
}
