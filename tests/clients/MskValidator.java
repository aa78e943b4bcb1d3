import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/** Makes a test broker take the tokens that check_msk_token.py takes, as the user `weir`. */
public final class MskValidator implements AuthenticateCallbackHandler {
  /** One for all of the broker's threads, since it is slow to start. It ends with the broker. */
  private static Process script;

  @Override
  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> jaas) {
    var options = jaas.get(0).getOptions();
    start((String) options.get("python"), (String) options.get("script"));
  }

  @Override
  public void handle(Callback[] callbacks) throws IOException {
    for (var callback : callbacks) {
      if (callback instanceof OAuthBearerValidatorCallback asked) {
        var expiry = expiry(asked.tokenValue());
        if (expiry < System.currentTimeMillis()) {
          asked.error("invalid_token", null, null);
        } else {
          asked.token(new BasicOAuthBearerToken(asked.tokenValue(), Set.of(), expiry, "weir", null));
        }
      }
    }
  }

  @Override
  public void close() {}

  private static synchronized void start(String... command) {
    try {
      if (script == null) {
        script = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static synchronized long expiry(String token) throws IOException {
    script.outputWriter().append(token).append('\n').flush();
    return Long.parseLong(script.inputReader().readLine());
  }
}
