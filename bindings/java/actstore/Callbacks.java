package actstore;

import com.sun.jna.NativeLong;
import com.sun.jna.Pointer;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;

/** A store's log and token callbacks. JNA frees their native side once this is collected. */
final class Callbacks {
    private static final List<Level> LEVELS = List.of(Level.ERROR, Level.WARNING, Level.INFO);

    private final BiConsumer<Level, String> log;
    private final Callable<AccessToken> tokens;
    private final Executor logThread = Threads.serial("actstore-log");
    private final LibActstore.Log nativeLog = LibActstore.attachedOnce(this::hear, "actstore-io");
    private final LibActstore.Token nativeToken =
            LibActstore.attachedOnce(this::writeToken, "actstore-token");

    /** Either may be null. */
    Callbacks(BiConsumer<Level, String> log, Callable<AccessToken> tokens) {
        this.log = log;
        this.tokens = tokens;
    }

    void configure(Pointer config) {
        if (log != null) {
            LibActstore.actstore_config_set_log(config, nativeLog, null);
        }
        if (tokens != null) {
            LibActstore.actstore_config_set_token(config, nativeToken, null);
        }
    }

    /** The binding's own complaints go to the platform's logger if the store has no log. */
    void tell(Level level, String message) {
        BiConsumer<Level, String> to = log == null ? System.getLogger("actstore")::log : log;
        logThread.execute(() -> to.accept(level, message));
    }

    private void hear(int level, Pointer message, Pointer user) {
        tell(LEVELS.get(level), LibActstore.string(message));
    }

    /** JNA would turn anything thrown into 0, which means that there is a token. */
    private int writeToken(Pointer token, NativeLong capacity, Pointer expiresMs, Pointer user) {
        try {
            AccessToken given = tokens.call();
            if (given == null) {
                return 1;
            }
            byte[] bytes = LibActstore.utf8(given.token);
            if (bytes.length > capacity.longValue()) {
                throw new IllegalArgumentException("the token has " + capacity + " bytes or more");
            }
            token.write(0, bytes, 0, bytes.length);
            expiresMs.setLong(0, given.expires.toEpochMilli());
            return 0;
        } catch (Throwable failure) {
            tell(Level.ERROR, "the token callback failed: " + failure);
            return 1;
        }
    }
}
