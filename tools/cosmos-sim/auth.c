/* Master key signatures and Entra ID tokens. */
#include "gateway.h"

#include <ctype.h>
#include <openssl/core_names.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_AGE_MS = 15 * 60 * 1000,
    MAX_AHEAD_MS = 5 * 60 * 1000,
    SIGNATURE_SIZE = 45,
};

static const char master_prefix[] = "type=master&ver=1.0&sig=";
static const char entra_prefix[] = "type=aad&ver=1.0&sig=";

static EVP_MAC_CTX *new_signer(const char *key_base64)
{
    sim_buf key = {0};
    EVP_MAC_CTX *signer = NULL;
    if (sim_buf_unbase64(&key, key_base64)) {
        char digest[] = "SHA256";
        OSSL_PARAM params[] = {
            OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, strlen(digest)), OSSL_PARAM_END};
        EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
        signer = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
        if (!signer || !EVP_MAC_init(signer, (unsigned char *)key.data, key.len, params)) {
            abort();
        }
        EVP_MAC_free(hmac);
    }
    free(key.data);
    return signer;
}

bool sim_set_key(sim *s, sim_key_slot slot, const char *key_base64)
{
    EVP_MAC_CTX *signer = key_base64 ? new_signer(key_base64) : NULL;
    if (key_base64 && !signer) {
        return false;
    }
    EVP_MAC_CTX_free(s->keys[slot]);
    s->keys[slot] = signer;
    return true;
}

static void add_lower_line(sim_buf *out, const char *text, size_t len)
{
    size_t start = out->len;
    sim_buf_add(out, text, len);
    for (size_t i = start; i < out->len; i++) {
        out->data[i] = (char)tolower((unsigned char)out->data[i]);
    }
    sim_buf_text(out, "\n");
}

/* A path that ends in a type ("docs") is signed with its parent's link. Of a path by resource ids,
 * only the last id is signed. */
static void add_signed_text(sim_buf *out, const char *method, const sim_path *path,
                            const char *date)
{
    size_t type = path->count ? (path->count - 1) / 2 * 2 : 0;
    size_t linked = path->count / 2 * 2;
    add_lower_line(out, method, strlen(method));
    add_lower_line(out, path->text.data + path->starts[type],
                   path->count ? path->ends[type] - path->starts[type] : 0);
    if (path->by_rid) {
        size_t start = path->starts[linked - 1];
        add_lower_line(out, path->text.data + start, path->ends[linked - 1] - start);
    } else {
        sim_buf_add(out, path->text.data, linked ? path->ends[linked - 1] : 0);
        sim_buf_text(out, "\n");
    }
    add_lower_line(out, date, strlen(date));
    sim_buf_text(out, "\n");
}

static void sign(EVP_MAC_CTX *signer, const char *text, size_t len, char base64[SIGNATURE_SIZE])
{
    unsigned char mac[32];
    if (!signer || !EVP_MAC_init(signer, NULL, 0, NULL) ||
        !EVP_MAC_update(signer, (const unsigned char *)text, len) ||
        !EVP_MAC_final(signer, mac, NULL, sizeof mac)) {
        abort();
    }
    EVP_EncodeBlock((unsigned char *)base64, mac, sizeof mac);
}

void sim_sign(const char *key_base64, const char *method, const char *path, const char *date,
              char line[SIM_AUTHORIZATION_SIZE])
{
    sim_path parsed = {0};
    sim_buf text = {0};
    char signature[SIGNATURE_SIZE];
    EVP_MAC_CTX *signer = new_signer(key_base64);
    sim_path_parse(&parsed, path);
    add_signed_text(&text, method, &parsed, date);
    sign(signer, text.data, text.len, signature);
    sim_buf_clear(&text);
    for (const char *c = signature; *c; c++) {
        sim_buf_format(&text, isalnum((unsigned char)*c) ? "%c" : "%%%02X", *c);
    }
    snprintf(line, SIM_AUTHORIZATION_SIZE,
             "authorization: type%%3Dmaster%%26ver%%3D1.0%%26sig%%3D%s", text.data);
    EVP_MAC_CTX_free(signer);
    free(text.data);
    free(parsed.text.data);
}

static bool is_current(int64_t date_ms, int64_t now_ms)
{
    return date_ms >= now_ms - MAX_AGE_MS && date_ms <= now_ms + MAX_AHEAD_MS;
}

static bool check_signature(sim_call *call, const char *signature)
{
    sim *s = call->sim;
    const char *date = sim_header(call, "x-ms-date");
    int64_t date_ms = call->now_ms;
    if (!date || (strcmp(date, s->date) != 0 && !sim_parse_date(date, &date_ms))) {
        return sim_refuse(call, 401, 0, "x-ms-date is missing, or is not an RFC 1123 date");
    }
    sim_buf_clear(&s->json);
    add_signed_text(&s->json, call->request->method, &s->path, date);
    for (size_t i = 0; i < SIM_COUNT(s->keys); i++) {
        char expected[SIGNATURE_SIZE];
        if (!s->keys[i]) {
            continue;
        }
        sign(s->keys[i], s->json.data, s->json.len, expected);
        if (strcmp(signature, expected) == 0) {
            return is_current(date_ms, call->now_ms) ||
                   is_current(date_ms, call->now_ms - s->clock_offset_ms) ||
                   sim_refuse(call, 403, 0,
                              "The authorization token is not valid at the current time");
        }
    }
    return sim_refuse(call, 401, 0, "the signature matches neither master key");
}

bool sim_authorize(sim_call *call)
{
    const char *header = sim_header(call, "authorization");
    if (!header || strpbrk(header, "=&+")) {
        return sim_refuse(call, 401, 0, "authorization is missing, or is not percent-encoded");
    }
    sim_buf *decoded = &call->sim->scratch;
    sim_buf_clear(decoded);
    sim_percent_decode(decoded, header, strlen(header));
    if (strncmp(decoded->data, master_prefix, strlen(master_prefix)) == 0) {
        if (call->sim->account.keys_disabled) {
            return sim_refuse(call, 401, 5202, "keys are disabled on this account");
        }
        return check_signature(call, decoded->data + strlen(master_prefix));
    }
    if (strncmp(decoded->data, entra_prefix, strlen(entra_prefix)) != 0) {
        return sim_refuse(call, 401, 0, "authorization is of an unknown type");
    }
    const char *token = decoded->data + strlen(entra_prefix);
    const int64_t *expires_ms = sim_map_get(&call->sim->tokens, token, strlen(token));
    call->entra = true;
    return (expires_ms && call->now_ms < *expires_ms) ||
           sim_refuse(call, 401, 0, "the token is unknown, or has expired");
}
