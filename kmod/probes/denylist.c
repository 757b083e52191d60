// SPDX-License-Identifier: GPL-2.0-only
/*
 * Functions that kprobes accepts although a probe in them can bring the machine
 * down. Also built into the tool, so that the planner refuses them first.
 *
 * The kernel protects such code from the function tracer, with notrace or by
 * pausing the tracer, but seldom from kprobes. Having an ftrace site proves
 * nothing either, since the probes on a function's lines are traps.
 *
 * The lists are the union over all supported kernels. They name the helpers
 * that a compiler may leave out of line, the callers that it may inline them
 * into, and every alias, because the module is told only one name of an
 * address. A name covers its clones and parts (NAME.isra.0, NAME.cold), and a
 * '*' at its start or end stands for any text.
 *
 * selftests/soak/trapless.py checks the lists against a kernel's machine code.
 */

#include "denylist.h"

/* clang-format off */
static const char probe_path[] =
	/* The clocks that a handler may read. */
	"ktime_get_mono_fast_ns ktime_get_real_fast_ns read_tsc read_hpet\n"
	"acpi_pm_read* kvm_clock_get_cycles kvm_clock_read\n"
	"pvclock_clocksource_read* read_hv_clock_* xen_clocksource_*\n"
	/* What runs around a handler, outside kprobes' guard for recursion. */
	"preempt_schedule* preempt_count_* dynamic_preempt_schedule*\n"
	"rcu_is_watching __rcu_read_lock __rcu_read_unlock ftrace_ops_*\n"
	"arch_ftrace_ops_* rethook_* arch_rethook_* objpool_* kprobe_busy_*\n"
	/* A trap enters the kernel as an NMI does; older kernels allow these. */
	"poke_int3_handler bsearch lockdep_off lockdep_on printk_nmi_e*\n"
	"rcu_nmi_e* rcu_dynticks_eqs_e* rcu_dynticks_curr_cpu_in_eqs\n"
	/* There the hwlat and osnoise tracers read the scheduler's clock. */
	"trace_hwlat_callback trace_osnoise_callback trace_clock_local\n"
	"sched_clock native_sched_clock kvm_sched_clock_read\n"
	"vmware_sched_clock xen_sched_clock read_hv_sched_clock_*\n"
	/* ftrace's entry code, which it also copies to make trampolines. */
	"__fentry__ ftrace_call* ftrace_regs_call* ftrace_epilogue\n"
	"ftrace_graph_call* ftrace_stub* return_to_handler\n"
	/* Paravirt operations of a trap's entry and exit, noinstr since 5.16. */
	"native_save_fl native_restore_fl native_irq_disable\n"
	"native_irq_enable native_read_msr native_get_debugreg\n"
	"native_set_debugreg xen_save_fl* xen_restore_fl* xen_irq_disable*\n"
	"xen_irq_enable* xen_get_debugreg xen_set_debugreg xen_iret\n"
	"xen_hypercall_* hypercall_page\n"
	/* The checks that a debug kernel adds to all code, a trap's included. */
	"debug_smp_processor_id __this_cpu_preempt_check\n"
	"check_preemption_disabled __asan_* __kasan_check_*\n"
	"kasan_check_range check_memory_region __sanitizer_cov_* __tsan_*\n"
	/* The thunks of mitigations, which the handler of a trap runs too. */
	"__x86_indirect_* __x86_return_thunk call_depth_return_thunk\n"
	"its_return_thunk entry_untrain_ret retbleed_return_thunk\n"
	"retbleed_untrain_ret srso_alias_* srso_return_thunk srso_safe_ret\n"
	"srso_untrain_ret\n"
	/* What runs while a task's calls in flight move off or onto the CPU. */
	"__traceiter_sched_switch __SCT__* __switch_to* ";

static const char task_switch[] =
	"__schedule ";

/* A trap needs the IDT, the GDT, the TSS and the GS base of the kernel. */
static const char cpu_start[] =
	/* From a CPU's first instruction until it has loaded the IDT. */
	"secondary_startup_64* common_startup_64 start_cpu0\n"
	"soft_restart_cpu verify_cpu sev_verify_cbit early_setup_idt\n"
	"startup_64_load_idt set_bringup_idt_handler start_secondary\n"
	"cr4_init cr4_set_bits* cr4_update_irqsoff cpu_init_secondary\n"
	"cpu_init_exception_handling cpu_init_fred_* setup_clear_cpu_cap\n"
	"do_clear_cpu_cap setup_getcpu tss_setup_* get_cpu_entry_area\n"
	"load_current_idt load_direct_gdt load_fixmap_gdt\n"
	/* It fills the TSS's I/O bitmap, and is noinstr only in later kernels. */
	"memset __memset memset_erms memset_orig\n"
	/* An SEV-ES guest first sets up its channel to the hypervisor. */
	"setup_ghcb snp_register_* sev_es_negotiate_protocol\n"
	"sev_es_terminate cc_platform_has amd_cc_platform_has\n"
	"intel_cc_platform_has hyperv_cc_platform_has sev_es_active\n"
	/* Older kernels then clear the GS base, and set it again. */
	"cpu_init switch_to_new_gdt switch_gdt_and_percpu_base\n"
	"load_percpu_segment xen_write_msr* xen_do_write_msr set_seg\n"
	/* From waking up until the registers have been restored. */
	"wakeup_long64 do_suspend_lowlevel restore_registers\n"
	"restore_processor_state __restore_processor_state\n"
	"fix_processor_context syscall_init idt_syscall_init wrmsrl_cstar\n"
	"wrmsrq_cstar\n"
	/* The paravirt operations that all of these use. */
	"wrmsr wrmsrl wrmsrq write_cr0 write_cr2 write_cr3 __write_cr4\n"
	"write_gdt_entry __set_tss_desc load_gdt load_idt load_TR_desc\n"
	"paravirt_write_msr* native_write_msr* native_write_cr*\n"
	"native_write_gdt_entry native_load_gdt native_load_idt\n"
	"native_load_tr_desc native_store_gdt ";

static const char foreign_segments[] =
	/* These run with the GS base of user space. */
	"asm_load_gs_index native_load_gs_index\n"
	/* This loads the descriptor tables of 32-bit firmware. */
	"__efi64_thunk efi_enter32 ";

/*
 * Neither RCU nor the patching of code waits for such a CPU, so it could be
 * inside a probe that has been freed, or inside a kernel that has been replaced.
 */
static const char cpu_dead[] =
	"*play_dead *play_dead_cpuid_hint play_dead_common\n"
	"arch_cpu_idle_dead cpu_report_death cpuhp_ap_report_dead\n"
	"cpuidle_get_cpu_driver intel_idle_enter_dead cond_wakeup_cpu0\n"
	"sev_es_ap_hlt_loop tboot_shutdown tboot_setup_sleep\n"
	"xen_cpu_bringup_again\n"
	/* Other CPUs stop here for a reboot, a kexec or a crash. */
	"stop_this_cpu acpi_mp_stop_this_cpu crash_nmi_callback native_halt\n"
	"native_safe_halt native_wbinvd ";

/*
 * The machine goes to sleep inside these, and wakes up in do_suspend_lowlevel().
 * Their return probes stay on the task's list, and the next probed function to
 * return would take a return address from one of them.
 */
static const char sleep_entry[] =
	"x86_acpi_enter_sleep_state acpi_enter_sleep_state\n"
	"acpi_hw_legacy_sleep acpi_hw_extended_sleep\n"
	"acpi_hw_get_access_bit_width acpi_hw_get_bit_register_info\n"
	"acpi_hw_read* acpi_hw_register_read acpi_hw_validate_*\n"
	"acpi_hw_write* acpi_read acpi_read_bit_register acpi_write\n"
	"acpi_os_enter_sleep acpi_os_prepare_sleep acpi_os_read_memory\n"
	"acpi_os_read_port acpi_os_write_memory acpi_os_write_port\n"
	"tboot_sleep ";

static const char hibernation[] =
	/* It returns a second time, with the IDT of the kernel that booted. */
	"swsusp_arch_suspend create_image hibernation_snapshot\n"
	/* The image would hold the state of their probes from several moments. */
	"swsusp_save copy_data_page* safe_copy_page do_copy_page\n"
	"kernel_page_present lookup_address* memory_bm_find_bit\n"
	"memory_bm_next_pfn memory_bm_set_bit rtree_next_node\n"
	/* These overwrite the running kernel. */
	"restore_image core_restore_code ";

static const char kernel_exit[] =
	/* It drops the IDT, the GDT and the GS base, and may be inlined. */
	"machine_kexec kernel_kexec __crash_kexec\n"
	/* What it calls from then on. */
	"load_segments set_gdt set_idt native_gdt_invalidate\n"
	"native_idt_invalidate idt_invalidate sme_active\n"
	/* This leaves long mode. */
	"machine_real_restart\n"
	/* This code is copied, and a breakpoint would be copied with it. */
	"relocate_kernel relocate_range identity_mapped virtual_mapped\n"
	"swap_pages ";
/* clang-format on */

static const struct {
	const char *patterns; /* each ends with a space */
	const char *reason;
} groups[] = {
	{ probe_path, "probes themselves run through it" },
	{ task_switch, "its calls start in one task and end in another" },
	{ cpu_start,
	  "it runs while a CPU starts or resumes, when it cannot take a trap" },
	{ foreign_segments,
	  "it replaces registers that the CPU needs to take a trap" },
	{ cpu_dead,
	  "it runs on CPUs that are offline or stopped, where a probe cannot be removed safely" },
	{ sleep_entry,
	  "the machine suspends inside it, and that call never returns" },
	{ hibernation,
	  "it runs while memory is saved or restored for hibernation" },
	{ kernel_exit,
	  "it runs during a kexec or a reboot, when the CPU cannot take a trap" },
};

/* Whether the first @len characters of @name match @pattern. */
static bool matches(const char *pattern, const char *name, size_t len)
{
	size_t fixed = strcspn(pattern, "\n ") - 1;

	if (pattern[0] == '*')
		return len >= fixed &&
		       !strncmp(name + len - fixed, pattern + 1, fixed);
	if (pattern[fixed] == '*')
		return !strncmp(name, pattern, fixed);
	return len == fixed + 1 && !strncmp(name, pattern, len);
}

const char *lt_denylist_reason(const char *object, const char *symbol)
{
	const char *pattern;
	unsigned int i;
	size_t len;

	if (!strcmp(object, "linetimes"))
		return "probes themselves run through it";
	/* ACPI's idle driver, which parks offline CPUs, can be a module. */
	if (strcmp(object, "kernel") && strcmp(object, "processor"))
		return NULL;

	/* Position-independent start-up code has this before its names. */
	if (!strncmp(symbol, "__pi_", strlen("__pi_")))
		symbol += strlen("__pi_");
	len = strcspn(symbol, ".");
	for (i = 0; i < ARRAY_SIZE(groups); i++)
		for (pattern = groups[i].patterns; *pattern;
		     pattern = strpbrk(pattern, "\n ") + 1)
			if (matches(pattern, symbol, len))
				return groups[i].reason;
	return NULL;
}
