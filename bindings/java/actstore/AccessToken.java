package actstore;

import java.time.Instant;
import java.util.Objects;

/** An Entra ID access token for Cosmos DB. */
public final class AccessToken {
    final String token;
    final Instant expires;

    public AccessToken(String token, Instant expires) {
        this.token = Objects.requireNonNull(token, "token");
        this.expires = Objects.requireNonNull(expires, "expires");
    }
}
