import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/** Makes a test broker take the tokens that check_msk_token.py takes, as the user `weir`. */
public final class MskValidator implements AuthenticateCallbackHandler {
  /** What the script printed of each token: when it expires, or nothing. */
  private final Map<String, String> verdicts = new ConcurrentHashMap<>();

  private ProcessBuilder script;

  @Override
  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> jaas) {
    var options = jaas.get(0).getOptions();
    script = new ProcessBuilder((String) options.get("python"), (String) options.get("script"));
    script.redirectError(ProcessBuilder.Redirect.INHERIT);
  }

  @Override
  public void handle(Callback[] callbacks) {
    for (var callback : callbacks) {
      if (callback instanceof OAuthBearerValidatorCallback asked) {
        var token = asked.tokenValue();
        var expiry = verdicts.computeIfAbsent(token, this::check);
        if (expiry.isEmpty() || Long.parseLong(expiry) < System.currentTimeMillis()) {
          asked.error("invalid_token", null, null);
        } else {
          asked.token(new BasicOAuthBearerToken(token, Set.of(), Long.parseLong(expiry), "weir", null));
        }
      }
    }
  }

  @Override
  public void close() {}

  private String check(String token) {
    try {
      var process = script.start();
      try (var input = process.getOutputStream()) {
        input.write(token.getBytes(UTF_8));
      }
      return new String(process.getInputStream().readAllBytes(), UTF_8).strip();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
