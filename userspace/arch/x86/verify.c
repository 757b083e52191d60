// SPDX-License-Identifier: GPL-2.0-only
/*
 * The checker. What a copy adds is compared, as disassembled text, with the few sequences
 * that are allowed. What remains must be the original, instruction by instruction, and
 * each branch must lead to the copy of the instruction that it led to.
 */
#include "verify.h"

#define TEXT_SIZE 128

static const struct conventions *conventions(const struct checker *c)
{
	return c->copy->kernel ? &kernel_conventions : &program_conventions;
}

static u32 position(const struct checker *c)
{
	return c->next.address - c->copy->address;
}

void reject(struct checker *c, const char *fmt, ...)
{
	va_list args;
	int len;

	if (*c->error)
		return;
	len = snprintf(c->error, sizeof(c->error), "at +%#x, ", position(c));
	va_start(args, fmt);
	vsnprintf(c->error + len, sizeof(c->error) - len, fmt, args);
	va_end(args);
}

static bool decode(struct checker *c, struct decoded *d, u64 address,
		   const u8 *bytes, size_t size)
{
	d->address = address;
	d->bytes = bytes;
	d->target = 0;
	d->field = 0;
	d->branches = false;
	if (!size ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&c->decoder, bytes, size, &d->i,
					       d->operands))) {
		memset(&d->i, 0, sizeof(d->i));
		return false;
	}
	for (int n = 0; n < d->i.operand_count_visible; n++) {
		const ZydisDecodedOperand *op = &d->operands[n];
		bool jumps = op->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			     op->imm.is_relative;
		ZyanU64 target;

		if (!jumps && (op->type != ZYDIS_OPERAND_TYPE_MEMORY ||
			       op->mem.base != ZYDIS_REGISTER_RIP))
			continue;
		ZydisCalcAbsoluteAddress(&d->i, op, address, &target);
		d->target = target;
		d->branches = jumps;
		if (!jumps)
			d->field = d->i.raw.disp.offset;
		else if (d->i.raw.imm[0].size == 32)
			d->field = d->i.raw.imm[0].offset;
	}
	return true;
}

static void seek(struct checker *c, u32 offset)
{
	offset = min(offset, c->copy->size);
	decode(c, &c->next, c->copy->address + offset, c->copy->code + offset,
	       c->copy->size - offset);
}

static const struct original_piece *piece_of(const struct checker *c,
					     u64 address)
{
	for (u32 i = 0; i < c->original->nr_pieces; i++)
		if (address - c->original->pieces[i].address <
		    c->original->pieces[i].size)
			return &c->original->pieces[i];
	return NULL;
}

bool read_original(struct checker *c, u64 address, struct decoded *d)
{
	const struct original_piece *piece = piece_of(c, address);
	u64 offset = piece ? address - piece->address : 0;

	return piece && decode(c, d, address, piece->bytes + offset,
			       piece->size - offset);
}

u64 *entry_of(const struct checker *c, u64 **table, u64 address)
{
	const struct original_piece *piece = piece_of(c, address);

	return piece ? &table[piece - c->original->pieces]
			     [address - piece->address] :
		       NULL;
}

/* The index of the first of @nr items that starts with @address or a higher one. */
static u32 first_from(const void *items, u32 nr, size_t size, u64 address)
{
	u32 low = 0;

	while (nr) {
		u32 half = nr / 2;

		if (*(const u64 *)(items + (low + half) * size) < address) {
			low += half + 1;
			nr -= half + 1;
		} else {
			nr = half;
		}
	}
	return low;
}

const struct fact *find_fact(const struct checker *c, u64 address,
			     enum fact_kind kind)
{
	const struct original *o = c->original;

	for (u32 i = first_from(o->facts, o->nr_facts, sizeof(*o->facts),
				address);
	     i < o->nr_facts && o->facts[i].address == address; i++)
		if (o->facts[i].kind == kind)
			return &o->facts[i];
	return NULL;
}

/* Expectations */

static void expect_listed(struct checker *c, const struct offsets *list,
			  u32 *seen, u32 offset, const char *what)
{
	if (*seen == list->nr || list->items[(*seen)++] != offset)
		reject(c, "the list of %s is wrong", what);
}

/* Whatever leads out of the copy must move with it, and a thunk's site be patched. */
static void take(struct checker *c)
{
	const struct copy_kernel *kernel = c->copy->kernel;
	const struct decoded *d = &c->next;
	const struct copy *copy = c->copy;

	if (d->target && d->target - copy->address >= copy->size)
		expect_listed(c, &copy->relocations, &c->relocations,
			      position(c) + d->field, "relocations");
	if (kernel && d->branches && d->target == kernel->return_thunk)
		expect_listed(c, &copy->returns, &c->returns, position(c),
			      "returns");
	for (u32 i = 0; kernel && d->branches && i < kernel->nr_indirect_thunks;
	     i++)
		if (d->target == kernel->indirect_thunks[i])
			expect_listed(c, &copy->retpolines, &c->retpolines,
				      position(c), "retpolines");
	seek(c, position(c) + d->i.length);
}

/* Bits and prefixes that the processor ignores do not show in the text. */
static bool has_spare_bits(const struct decoded *d)
{
	const ZydisDecodedInstructionRaw *raw = &d->i.raw;
	bool has_sib = d->i.attributes & ZYDIS_ATTRIB_HAS_SIB;
	bool indexed = has_sib && (raw->sib.index != 4 || raw->rex.X);
	bool has_rex = d->i.attributes & ZYDIS_ATTRIB_HAS_REX;
	bool has_gs = d->i.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS;
	bool names_register = false;

	for (int n = 0; n < d->i.operand_count_visible; n++)
		names_register |= d->operands[n].encoding ==
				  ZYDIS_OPERAND_ENCODING_MODRM_REG;
	return raw->prefix_count > has_rex + has_gs ||
	       (has_rex && !d->i.operand_count_visible) ||
	       (!indexed && (raw->rex.X || (has_sib && raw->sib.scale))) ||
	       (!names_register && raw->rex.R) ||
	       (d->field && !d->branches && raw->rex.B) ||
	       (d->i.mnemonic == ZYDIS_MNEMONIC_NOP &&
		d->i.opcode_map == ZYDIS_OPCODE_MAP_0F &&
		d->i.opcode != 0x1f) ||
	       (d->i.mnemonic == ZYDIS_MNEMONIC_SHL && raw->modrm.reg != 4) ||
	       (d->i.mnemonic == ZYDIS_MNEMONIC_LFENCE && raw->modrm.rm);
}

static void expect_text(struct checker *c, const char *wanted)
{
	char found[TEXT_SIZE] = "no instruction";
	const struct decoded *d = &c->next;

	if (d->i.length)
		ZydisFormatterFormatInstruction(&c->formatter, &d->i,
						d->operands,
						d->i.operand_count_visible,
						found, sizeof(found),
						d->address, NULL);
	if (strcmp(wanted, found))
		reject(c, "there is '%s' in place of '%s'", found, wanted);
	take(c);
}

void expect(struct checker *c, const char *fmt, ...)
{
	char wanted[TEXT_SIZE];
	va_list args;

	va_start(args, fmt);
	vsnprintf(wanted, sizeof(wanted), fmt, args);
	va_end(args);
	if (has_spare_bits(&c->next))
		reject(c, "'%s' has bits that mean nothing", wanted);
	expect_text(c, wanted);
}

u64 expect_branch(struct checker *c, const char *mnemonic)
{
	u64 target = c->next.target;

	expect(c, "%s 0x%llx", mnemonic, target);
	return target;
}

static void claim(struct checker *c, u64 copy, u64 original)
{
	*array_add(c->claims, c->nr_claims) = (struct claim){ copy, original };
}

void expect_label(struct checker *c, const char *mnemonic, u64 original)
{
	claim(c, expect_branch(c, mnemonic), original);
}

void expect_here(struct checker *c, u64 address)
{
	if (c->next.address != address)
		reject(c, "a branch that should lead here does not");
}

/* Compares all but the distance. */
static void expect_bytes(struct checker *c, const struct decoded *d)
{
	const struct decoded *n = &c->next;
	u8 after = d->field ? d->field + sizeof(u32) : 0;

	if (n->i.length != d->i.length ||
	    memcmp(n->bytes, d->bytes, d->field) ||
	    memcmp(n->bytes + after, d->bytes + after, d->i.length - after))
		reject(c, "the instruction is not the original's");
	take(c);
}

void expect_same(struct checker *c, const struct decoded *d)
{
	if (c->next.target != d->target)
		reject(c, "an operand leads elsewhere than the original's");
	expect_bytes(c, d);
}

static u8 rex_of(const struct decoded *d)
{
	return d->i.attributes & ZYDIS_ATTRIB_HAS_REX ?
		       d->bytes[d->i.raw.rex.offset] :
		       0;
}

/* An indirect jump's operand keeps any spare bits that it has in the original. */
void expect_operand(struct checker *c, const char *mnemonic,
		    const struct decoded *d, int pushed)
{
	ZydisDecodedOperand operand = d->operands[0];
	char text[TEXT_SIZE];
	int len = snprintf(text, sizeof(text), "%s ", mnemonic);

	if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    operand.mem.base == ZYDIS_REGISTER_RSP) {
		operand.mem.disp.has_displacement = true;
		operand.mem.disp.value += pushed;
	}
	if (c->copy->kernel && d->branches &&
	    (d->bytes[0] == 0x2e) !=
		    (c->next.i.length && c->next.bytes[0] == 0x2e))
		reject(c, "a branch has another prefix than the original's");
	if (!d->branches && (rex_of(&c->next) != rex_of(d) ||
			     c->next.i.raw.sib.scale != d->i.raw.sib.scale))
		reject(c, "an operand has other bits than the original's");
	ZydisFormatterFormatOperand(&c->formatter, &d->i, &operand, text + len,
				    sizeof(text) - len, d->address, NULL);
	expect_text(c, text);
}

u64 expect_condition(struct checker *c, const struct decoded *d, bool inverted)
{
	const struct decoded *n = &c->next;
	u64 target = n->target;

	if (n->i.length != 6 || n->bytes[0] != 0x0f ||
	    n->bytes[1] != (0x80 | ((d->i.opcode & 0xf) ^ inverted)))
		reject(c, "a jump has another condition than the original's");
	take(c);
	return target;
}

void expect_word(struct checker *c, u32 value)
{
	u32 at = position(c);

	if (c->copy->size - at < sizeof(value) ||
	    memcmp(c->copy->code + at, &value, sizeof(value)))
		reject(c, "a table is wrong");
	seek(c, at + sizeof(value));
}

void expect_distance(struct checker *c, u64 address)
{
	expect_listed(c, &c->copy->relocations, &c->relocations, position(c),
		      "relocations");
	expect_word(c, address - c->next.address);
}

void expect_padding(struct checker *c, u32 alignment)
{
	while (position(c) % alignment && !*c->error)
		expect(c, "int3");
}

void expect_departure(struct checker *c, u64 address)
{
	conventions(c)->passage(c, PASSAGE_ORIGINAL);
	expect(c, "jmp 0x%llx", address);
}

void expect_tail(struct checker *c, const struct decoded *d)
{
	const struct fact *fact = find_fact(c, d->address, FACT_TAIL);
	bool by_sp = d->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		     d->operands[0].mem.base == ZYDIS_REGISTER_RSP;

	if (fact && fact->data && !by_sp) {
		conventions(c)->tail_call(c, d);
		return;
	}
	conventions(c)->passage(c, fact ? PASSAGE_TAIL : PASSAGE_ORIGINAL);
	expect_operand(c, "jmp", d, 0);
}

/* The walk */

bool continues(const struct decoded *d)
{
	switch (d->i.mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return false;
	default:
		return true;
	}
}

static void check_way_out(struct checker *c, const struct decoded *d)
{
	const struct copy_kernel *kernel = c->copy->kernel;
	u64 not_taken = continues(d) ? expect_condition(c, d, true) : 0;

	if (d->i.mnemonic == ZYDIS_MNEMONIC_RET) {
		conventions(c)->passage(c, PASSAGE_RETURN);
		expect_same(c, d);
	} else if (kernel && d->branches && d->target == kernel->return_thunk) {
		conventions(c)->passage(c, PASSAGE_RETURN);
		expect_operand(c, "jmp", d, 0);
	} else {
		expect_tail(c, d);
	}
	if (not_taken)
		expect_here(c, not_taken);
}

static void check_short_loop(struct checker *c, const struct decoded *d)
{
	u64 taken = c->next.target, not_taken;

	if (c->next.i.length != d->i.length ||
	    memcmp(c->next.bytes, d->bytes, d->i.length - 1))
		reject(c, "a loop is not the original's");
	take(c);
	not_taken = expect_branch(c, "jmp");
	expect_here(c, taken);
	expect_label(c, "jmp", d->target);
	expect_here(c, not_taken);
}

/* @first is the first address that is copied. */
static void check_instruction(struct checker *c, const struct decoded *d,
			      u64 first)
{
	u64 entry = c->original->pieces->address;
	bool stays = d->branches && piece_of(c, d->target) &&
		     (d->target != entry || first == entry);

	if (d->i.mnemonic == ZYDIS_MNEMONIC_RET) {
		check_way_out(c, d);
	} else if (d->i.mnemonic == ZYDIS_MNEMONIC_CALL ||
		   (!d->branches && d->i.mnemonic != ZYDIS_MNEMONIC_JMP)) {
		if (stays && d->target != entry)
			reject(c, "a call leads into the original");
		expect_same(c, d);
	} else if (d->i.mnemonic == ZYDIS_MNEMONIC_XBEGIN) {
		claim(c, c->next.target, d->target);
		expect_bytes(c, d);
	} else if (d->i.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
		   (d->i.opcode & 0xfc) == 0xe0) {
		check_short_loop(c, d);
	} else if (!stays) {
		check_way_out(c, d);
	} else if (continues(d)) {
		claim(c, expect_condition(c, d, false), d->target);
	} else {
		expect_label(c, "jmp", d->target);
	}
}

/* Returns how many there are for @address, which go before the instruction at @before. */
static u32 check_stamps(struct checker *c, u64 address, u64 before)
{
	const struct original *o = c->original;
	u32 first = first_from(o->stamps, o->nr_stamps, sizeof(*o->stamps),
			       address);
	u32 i;

	for (i = first; i < o->nr_stamps && o->stamps[i].address == address;
	     i++)
		conventions(c)->stamp(c, &o->stamps[i], before);
	return i - first;
}

static u32 check_piece(struct checker *c, const struct original_piece *piece,
		       u64 first)
{
	const struct conventions *own = conventions(c);
	u64 at = piece == c->original->pieces ? first : piece->address;
	struct decoded d = {};
	u32 stamps = 0;

	if (at != piece->address)
		stamps += check_stamps(c, piece->address, at);
	for (; at < piece->address + piece->size && !*c->error;
	     at += d.i.length) {
		if (!read_original(c, at, &d)) {
			reject(c, "the original cannot be decoded");
			break;
		}
		if (own->landing)
			own->landing(c, at);
		*entry_of(c, c->labels, at) = c->next.address;
		stamps += check_stamps(c, at, at);
		if (!own->special(c, &d))
			check_instruction(c, &d, first);
	}
	if (continues(&d))
		expect_departure(c, at);
	if (own->end_piece)
		own->end_piece(c);
	return stamps;
}

static void check_body(struct checker *c)
{
	const struct original *o = c->original;
	const struct conventions *own = conventions(c);
	u32 stamps = 0;
	u64 first;

	expect_padding(c, 16);
	first = own->gate(c);
	expect_here(c, c->copy->address + c->body->start);
	for (u32 i = 0; i < o->nr_pieces; i++)
		stamps += check_piece(c, &o->pieces[i], first);
	if (own->end_body)
		own->end_body(c);
	if (stamps != o->nr_stamps)
		reject(c, "a stamp is missing");
	for (u32 i = 0; i < c->nr_claims; i++) {
		const u64 *label =
			entry_of(c, c->labels, c->claims[i].original);

		if (!label || !*label || *label != c->claims[i].copy)
			reject(c,
			       "a branch before it leads to the wrong instruction");
	}
}

static void check_with_tables(struct checker *c)
{
	u32 nr = c->original->nr_pieces;

	c->labels = xcalloc(2 * nr, sizeof(*c->labels));
	c->landings = c->labels + nr;
	for (u32 i = 0; i < 2 * nr; i++)
		c->labels[i] =
			xcalloc(c->original->pieces[i % nr].size, sizeof(u64));
	c->nr_claims = 0;
	c->table = 0;
	check_body(c);
	for (u32 i = 0; i < 2 * nr; i++)
		free(c->labels[i]);
	free(c->labels);
}

static void set_up(struct checker *c)
{
	static const ZydisFormatterProperty off[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};

	ZydisDecoderInit(&c->decoder, ZYDIS_MACHINE_MODE_LONG_64,
			 ZYDIS_STACK_WIDTH_64);
	ZydisFormatterInit(&c->formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	ZydisFormatterSetProperty(&c->formatter,
				  ZYDIS_FORMATTER_PROP_FORCE_SIZE, 1);
	for (size_t i = 0; i < ARRAY_SIZE(off); i++)
		ZydisFormatterSetProperty(&c->formatter, off[i], 0);
	seek(c, 0);
}

int copy_check(const struct copy *copy, const struct original *originals)
{
	struct checker c = { .copy = copy, .original = originals };

	set_up(&c);
	conventions(&c)->start(&c);
	for (u32 i = 0; i < copy->nr_bodies && !*c.error; i++) {
		c.original = &originals[i];
		c.body = &copy->bodies[i];
		check_with_tables(&c);
	}
	if (position(&c) != copy->size ||
	    c.relocations != copy->relocations.nr ||
	    c.returns != copy->returns.nr || c.faults != copy->nr_faults ||
	    c.retpolines != copy->retpolines.nr)
		reject(&c, "something is left over");
	free(c.claims);
	free(c.slow_paths);
	if (!*c.error)
		return 0;
	return fail(
		"the copy of %s fails its check: %s. This is a fault in linetimes; use another engine",
		c.original->pieces->name, c.error);
}
