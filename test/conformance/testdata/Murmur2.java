import java.nio.charset.StandardCharsets;
import java.util.Random;
import org.apache.kafka.common.utils.Utils;

// Prints keys of every length up to 64 characters, each with the partition that Java's producer gives it.
public class Murmur2 {
    public static void main(String[] args) {
        String[] alphabet = {"a", "Z", "7", "-", " ", "\u00e9", "\u20ac", "\ud83d\ude00"};
        Random random = new Random(1);
        for (int i = 0; i < 260; i++) {
            StringBuilder text = new StringBuilder();
            for (int n = 0; n < i % 65; n++) {
                text.append(alphabet[random.nextInt(alphabet.length)]);
            }
            byte[] key = text.toString().getBytes(StandardCharsets.UTF_8);
            int partition = Utils.toPositive(Utils.murmur2(key)) % Integer.parseInt(args[0]);
            System.out.println(partition + ":" + java.util.HexFormat.of().formatHex(key));
        }
    }
}
