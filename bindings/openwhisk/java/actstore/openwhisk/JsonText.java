package actstore.openwhisk;

/**
 * Bridges two quirks of spray-json, OpenWhisk's JSON library. An action can return a lone
 * surrogate, which spray-json prints raw, and UTF-8 cannot carry. It can also return U+FFFF, which
 * spray-json's parser takes for the end of its input. Both can stand only inside a string, where an
 * escape means the same.
 */
final class JsonText {
    private JsonText() {
    }

    /** Escapes those characters. Gives the text itself if it has none. */
    static String portable(String json) {
        StringBuilder escaped = new StringBuilder();
        int copied = 0;
        for (int at = 0; at < json.length();) {
            int point = json.codePointAt(at);
            if (point == Character.MAX_VALUE
                    || point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE) {
                escaped.append(json, copied, at).append("\\u").append(Integer.toHexString(point));
                copied = at + 1;
            }
            at += Character.charCount(point);
        }
        return copied == 0 ? json : escaped.append(json, copied, json.length()).toString();
    }
}
