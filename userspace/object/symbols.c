// SPDX-License-Identifier: GPL-2.0-only

#include "arch.h"
#include "object/symbols.h"

#define VERSION_HIDDEN 0x8000
#define RADIX_BITS 11
#define RADIX BIT(RADIX_BITS)
/* How many labels may lie between an address and its function's start. */
#define MAX_INNER_LABELS 64

bool symbol_name_is_padding(const char *name)
{
	return name[0] == '_' &&
	       (starts_with(name, "__pfx_") || starts_with(name, "__cfi_"));
}

bool symbol_is_cold(const struct symbol *symbol)
{
	return strstr(symbol->name, ".cold");
}

static bool table_mentions(const struct symbol_table *table, const char *text)
{
	return memmem(table->strings, table->strings_size, text, strlen(text));
}

bool symbol_is_part(const struct symbol *symbol)
{
	return strstr(symbol->name, ".part.");
}

bool symbol_is_section(const struct symbol *symbol)
{
	return symbol_is_cold(symbol) || strstr(symbol->name, ".__part.") ||
	       ends_with(symbol->name, ".eh");
}

bool symbol_name_is_outlined(const char *name)
{
	return strstr(name, "._omp_fn.") || strstr(name, ".omp_outlined");
}

bool symbol_is_helper(const struct symbol *symbol)
{
	static const char *const suffixes[] = { ".resolver", ".ifunc", ".actor",
						".destroy", ".cleanup" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (ends_with(symbol->name, suffixes[i]))
			return true;
	return false;
}

static bool is_outdated(const struct symbol_table *table, size_t i)
{
	const char *at = strchr(symbol_table_name(table, i), '@');

	if (table->versions)
		return table->versions[i] & VERSION_HIDDEN;
	return at && at[1] != '@';
}

static void add_table(struct symbols *symbols, struct image *image,
		      const struct symbol_table *table, bool imported)
{
	const char *file = NULL;

	symbols->lto |= table_mentions(table, ".llvm.") ||
			table_mentions(table, ".lto_priv.");
	for (size_t i = 1; i < table->nr; i++) {
		const Elf64_Sym *sym = &table->entries[i];
		const char *name = symbol_table_name(table, i);
		unsigned int type = ELF64_ST_TYPE(sym->st_info);
		bool global = ELF64_ST_BIND(sym->st_info) != STB_LOCAL;
		u64 address = image->kind == OBJECT_MODULE ?
				      module_symbol_address(image, table, i) :
				      sym->st_value;

		if (type == STT_FILE)
			file = *name ? name : NULL;
		if (type == STT_FILE || type == STT_SECTION ||
		    type == STT_TLS || sym->st_shndx == SHN_ABS ||
		    (sym->st_shndx == SHN_UNDEF) != imported || !*name)
			continue;
		if (symbol_name_is_padding(name)) {
			*array_add(symbols->paddings, symbols->nr_paddings) =
				address;
			continue;
		}
		*array_add(symbols->items, symbols->nr) = (struct symbol){
			.name = name,
			.file = global ? NULL : file,
			.address = address,
			.size = sym->st_size,
			.function = type == STT_FUNC || type == STT_GNU_IFUNC,
			.chooser = type == STT_GNU_IFUNC,
			.global = global,
			.outdated = image->kind == OBJECT_PROGRAM &&
				    is_outdated(table, i),
			.imported = imported,
		};
	}
}

static void add_import(struct symbols *symbols, const char *name, u64 address,
		       u64 size, bool function)
{
	*array_add(symbols->items, symbols->nr) = (struct symbol){
		.name = name,
		.address = address,
		.size = size,
		.function = function,
		.global = true,
		.imported = true,
	};
}

static void add_slots(struct symbols *symbols, struct image *image,
		      const struct symbol_table *table, const char *section)
{
	Elf_Data *data = image_data(image_find(image, section));

	for (size_t i = 0; data && i < data->d_size / sizeof(Elf64_Rela); i++) {
		Elf64_Rela rela;

		memcpy(&rela, (Elf64_Rela *)data->d_buf + i, sizeof(rela));
		if (arch_relocation_fills_slot(ELF64_R_TYPE(rela.r_info)))
			add_import(symbols,
				   symbol_table_name(table,
						     ELF64_R_SYM(rela.r_info)),
				   rela.r_offset, sizeof(u64), false);
	}
}

static int compare_addresses(const void *a, const void *b)
{
	const struct symbol *x = a, *y = b;

	return compare(x->address, y->address);
}

/* The first @nr_slots symbols are the slots, in the order of addresses. */
static void add_stubs(struct symbols *symbols, struct image *image,
		      const struct section *plt, size_t nr_slots)
{
	const u8 *code = image_bytes(image, plt->address, plt->size);
	const struct symbol *slot;
	struct symbol key;
	GElf_Shdr shdr;
	u64 size;

	if (!code || !gelf_getshdr(plt->scn, &shdr))
		return;
	size = shdr.sh_entsize == ARCH_MIN_STUB_BYTES ? ARCH_MIN_STUB_BYTES :
							2 * ARCH_MIN_STUB_BYTES;
	for (u64 at = 0; at + size <= plt->size; at += size) {
		key.address =
			arch_stub_slot(code + at, size, plt->address + at);
		slot = bsearch(&key, symbols->items, nr_slots, sizeof(key),
			       compare_addresses);
		if (slot)
			add_import(symbols, slot->name, plt->address + at, size,
				   true);
	}
}

static void add_program_imports(struct symbols *symbols, struct image *image)
{
	struct symbol_table table;
	size_t nr_slots;

	if (!image_symbol_table(image, SHT_DYNSYM, &table))
		return;
	add_slots(symbols, image, &table, ".rela.plt");
	add_slots(symbols, image, &table, ".rela.dyn");
	nr_slots = symbols->nr;
	if (!nr_slots)
		return;
	qsort(symbols->items, nr_slots, sizeof(*symbols->items),
	      compare_addresses);
	for (size_t i = 0; i < image->nr_sections; i++)
		if (starts_with(image->sections[i].name, ".plt"))
			add_stubs(symbols, image, &image->sections[i],
				  nr_slots);
}

/* MiniDebugInfo holds the functions that the dynamic symbols leave out. */
static void add_stripped(struct symbols *symbols, struct image *code)
{
	struct symbol_table table;

	if (image_symbol_table(code, SHT_DYNSYM, &table))
		add_table(symbols, code, &table, false);
	symbols->mini = image_open_section(code, ".gnu_debugdata");
	if (symbols->mini &&
	    image_symbol_table(symbols->mini, SHT_SYMTAB, &table))
		add_table(symbols, code, &table, false);
}

struct symbols *symbols_read(struct image *code, struct image *debug)
{
	struct symbols *symbols = xcalloc(1, sizeof(*symbols));
	struct symbol_table table;

	if (code->kind == OBJECT_PROGRAM)
		add_program_imports(symbols, code);
	else if (code->kind == OBJECT_MODULE &&
		 image_symbol_table(code, SHT_SYMTAB, &table))
		add_table(symbols, code, &table, true);

	if (debug && image_symbol_table(debug, SHT_SYMTAB, &table))
		add_table(symbols, debug, &table, false);
	else if (image_symbol_table(code, SHT_SYMTAB, &table))
		add_table(symbols, code, &table, false);
	else
		add_stripped(symbols, code);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	image_close(symbols->mini);
	free(symbols->next);
	free(symbols->buckets);
	free(symbols->by_address);
	free(symbols->paddings);
	free(symbols->items);
	free(symbols);
}

/* A library's symbol table spells its versioned names NAME@VERSION. */
static bool ends_stem(char c)
{
	return !c || c == '.' || c == '@';
}

static u32 *bucket_of(struct symbols *symbols, const char *name)
{
	u32 hash = 0;

	for (; !ends_stem(*name); name++)
		hash = hash * 31 + *name;
	return &symbols->buckets[hash % symbols->nr_buckets];
}

static void index_names(struct symbols *symbols)
{
	symbols->nr_buckets = symbols->nr | 1;
	symbols->buckets = xcalloc(symbols->nr_buckets, sizeof(u32));
	symbols->next = xcalloc(symbols->nr, sizeof(u32));
	for (size_t i = symbols->nr; i--;) {
		u32 *bucket = bucket_of(symbols, symbols->items[i].name);

		if (symbols->items[i].imported)
			continue;
		symbols->next[i] = *bucket;
		*bucket = i + 1;
	}
}

static bool same_stem(const char *a, const char *b)
{
	for (; *a == *b && !ends_stem(*a); a++)
		b++;
	return ends_stem(*a) && ends_stem(*b);
}

const struct symbol *symbols_next_of_stem(struct symbols *symbols,
					  const char *name,
					  const struct symbol *previous)
{
	u32 i;

	if (!symbols->buckets)
		index_names(symbols);
	i = previous ? symbols->next[previous - symbols->items] :
		       *bucket_of(symbols, name);
	while (i && !same_stem(symbols->items[i - 1].name, name))
		i = symbols->next[i - 1];
	return i ? &symbols->items[i - 1] : NULL;
}

static void sort_by_digit(const u64 *keys, const u32 *from, u32 *to, size_t nr,
			  unsigned int shift)
{
	u32 starts[RADIX + 1] = {};

	for (size_t i = 0; i < nr; i++)
		starts[(keys[i] >> shift) % RADIX + 1]++;
	for (size_t digit = 0; digit < RADIX; digit++)
		starts[digit + 1] += starts[digit];
	for (size_t i = 0; i < nr; i++)
		to[starts[(keys[from[i]] >> shift) % RADIX]++] = from[i];
}

/* With qsort(), this would take longer than all the rest of a kernel's plan. */
static void index_addresses(struct symbols *symbols)
{
	__autofree u64 *keys = xcalloc(symbols->nr, sizeof(u64));
	__autofree u32 *spare = xcalloc(symbols->nr, sizeof(u32));
	u32 *sorted;

	symbols->by_address = xcalloc(symbols->nr, sizeof(u32));
	for (size_t i = 0; i < symbols->nr; i++) {
		keys[i] = symbols->items[i].address;
		symbols->by_address[i] = i;
	}
	for (unsigned int shift = 0; shift < 64; shift += RADIX_BITS) {
		sorted = spare;
		sort_by_digit(keys, symbols->by_address, sorted, symbols->nr,
			      shift);
		spare = symbols->by_address;
		symbols->by_address = sorted;
	}
}

const struct symbol *symbols_ranked(struct symbols *symbols, size_t rank)
{
	if (!symbols->by_address)
		index_addresses(symbols);
	return &symbols->items[symbols->by_address[rank]];
}

size_t symbols_below(struct symbols *symbols, u64 address)
{
	size_t low = 0, high = symbols->nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols_ranked(symbols, middle)->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Of the aliases at one address, the one that people call it by. */
static int merit(const struct symbol *symbol)
{
	bool entry_point = !strcmp(symbol->name, "init_module") ||
			   !strcmp(symbol->name, "cleanup_module");

	return 16 * symbol->function + 8 * !!symbol->size + 4 * !entry_point +
	       2 * (symbol->name[0] != '_') + symbol->global;
}

const struct symbol *object_symbol_at(struct object *object, u64 address)
{
	size_t rank = symbols_below(object->symbols, address + 1);
	const struct symbol *best = NULL, *symbol;

	for (int i = 0; rank && i < MAX_INNER_LABELS; i++) {
		symbol = symbols_ranked(object->symbols, --rank);
		if (best && symbol->address != best->address)
			break;
		if (address - symbol->address < (symbol->size ?: 1) &&
		    (!best || merit(symbol) >= merit(best)))
			best = symbol;
	}
	return best;
}

const struct symbol *object_symbol_named(struct object *object,
					 const char *name)
{
	for_each_symbol_of_stem(symbol, object->symbols, name)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}
