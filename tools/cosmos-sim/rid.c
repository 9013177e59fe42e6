/* Resource ids, which Microsoft's SDKs take apart. A database's has 4 bytes. A container's adds 4,
 * the first with its top bit set, and a document's adds its number in 8. The text is base64, with
 * "-" for "/". */
#include "store.h"

#include <openssl/evp.h>
#include <string.h>

enum {
    DATABASE_BYTES = 4,
    CONTAINER_BYTES = 8,
    DOCUMENT_BYTES = 16
};

static void encode(uint64_t container, uint64_t document, int size, char rid[SIM_RID_SIZE])
{
    unsigned char bytes[DOCUMENT_BYTES];
    for (int i = 0; i < CONTAINER_BYTES; i++) {
        bytes[i] = (unsigned char)(container >> 8 * i);
        bytes[CONTAINER_BYTES + i] = (unsigned char)(document >> 8 * i);
    }
    EVP_EncodeBlock((unsigned char *)rid, bytes, size);
    for (char *slash = strchr(rid, '/'); slash; slash = strchr(slash, '/')) {
        *slash = '-';
    }
}

void sim_database_rid(const char *name, char rid[SIM_RID_SIZE])
{
    encode(sim_hash(name, strlen(name)), 0, DATABASE_BYTES, rid);
}

void sim_container_set_rids(sim_container *c, uint64_t number)
{
    uint32_t database = (uint32_t)sim_hash(c->database, strlen(c->database));
    c->rid_bytes = number << 40 | UINT64_C(0x80) << 32 | database;
    sim_database_rid(c->database, c->database_rid);
    encode(c->rid_bytes, 0, CONTAINER_BYTES, c->rid);
}

void sim_document_rid(const sim_container *c, uint64_t number, char rid[SIM_RID_SIZE])
{
    encode(c->rid_bytes, number, DOCUMENT_BYTES, rid);
}
