#include "sampler/arch/x86_64_decode.h"

#include <string.h>

enum {
    MAX_LENGTH = 15,
    VECTOR_MAPS = 0x400
};

/*
 * What follows each opcode, as in the opcode maps of Intel's manual. m: a ModRM operand; b, w, d:
 * an immediate of 1, 2 or 4 bytes; z: of 2 or 4; v: of 2, 4 or 8; o: an address; e: 3 bytes; a
 * capital: ModRM and then that immediate; x: invalid, or a prefix.
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "xxxxxxxxxxxxxxxx"
                                     "................"
                                     "xxxmxxxxzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "oooo....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZe.w..bx."
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbbbbbddxb...."
                                     "x.xx..BZ......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "dddddddddddddddd"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmxx...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

/* The bytes are padded with zeros, so only the final length needs checking. */
struct decoder {
    uint8_t bytes[3 * MAX_LENGTH];
    unsigned at;
    bool short_operand, short_address;
};

static unsigned next_byte(struct decoder *decoder)
{
    return decoder->bytes[decoder->at++];
}

static int64_t next_signed(struct decoder *decoder, unsigned size)
{
    uint64_t value = 0, sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    memcpy(&value, decoder->bytes + decoder->at, size);
    decoder->at += size;
    return (int64_t)((value ^ sign) - sign);
}

/* Returns the first byte that is no prefix. */
static unsigned read_prefixes(struct decoder *decoder, struct instruction *instruction)
{
    for (;;) {
        unsigned byte = next_byte(decoder);
        bool is_rex = (byte & 0xf0) == 0x40;
        if (!is_rex && !(byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte)))
            return byte;
        instruction->rex = is_rex ? byte : 0;
        decoder->short_operand |= byte == 0x66;
        decoder->short_address |= byte == 0x67;
    }
}

static char read_opcode(struct decoder *decoder, struct instruction *instruction)
{
    unsigned byte = read_prefixes(decoder, instruction), map = 0, vector = 0;
    if (byte == 0x0f) {
        byte = next_byte(decoder);
        map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
        byte = map == 1 ? byte : next_byte(decoder);
    } else if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) {
        vector = VECTOR_MAPS;
        map = byte == 0xc5 ? 1 : decoder->bytes[decoder->at] & 7;
        decoder->at += byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3;
        byte = next_byte(decoder);
    }
    instruction->opcode = vector + map * TWO_BYTE + byte;
    if (map > 1)
        return map == 3 ? 'B' : 'm';
    return map ? two_byte_forms[byte] : one_byte_forms[byte];
}

static void read_modrm(struct decoder *decoder, struct instruction *instruction)
{
    unsigned byte = next_byte(decoder), mode = byte >> 6, base = byte & 7;
    instruction->has_modrm = true;
    instruction->mode = mode;
    instruction->reg = byte >> 3 & 7;
    instruction->rm = base;
    if (mode != 3 && base == 4) {
        instruction->sib = next_byte(decoder);
        base = instruction->sib & 7;
    }
    unsigned size = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    instruction->displacement = next_signed(decoder, size);
}

static unsigned immediate_size(const struct decoder *decoder, const struct instruction *instruction,
                               char form)
{
    bool wide = instruction->rex & REX_W;
    if ((instruction->opcode | 1) == 0xf7 && instruction->reg >= 2)
        return 0; /* of this group, only TEST has an immediate */
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return decoder->short_operand && !wide ? 2 : 4;
    case 'v':
        return wide ? 8 : decoder->short_operand ? 2 : 4;
    case 'o':
        return decoder->short_address ? 4 : 8;
    default:
        return 0;
    }
}

bool x86_64_decode(struct code code, struct instruction *instruction)
{
    struct decoder decoder = {0};
    size_t size = code.size < MAX_LENGTH ? code.size : MAX_LENGTH;
    *instruction = (struct instruction){0};
    if (size == 0)
        return false;
    memcpy(decoder.bytes, code.bytes, size);
    char form = read_opcode(&decoder, instruction);
    if (form == 'm' || form == 'B' || form == 'Z')
        read_modrm(&decoder, instruction);
    instruction->immediate = next_signed(&decoder, immediate_size(&decoder, instruction, form));
    instruction->length = decoder.at;
    return form != 'x' && decoder.at <= size;
}
