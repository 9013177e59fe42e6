package org.apache.openwhisk.core.database.actstore

import java.lang.System.Logger.Level
import java.util.{HashMap => JavaMap}

import _root_.actstore.openwhisk.WhiskStore
import com.typesafe.config.{Config, ConfigFactory, ConfigUtil}
import org.apache.openwhisk.common.Logging
import org.apache.openwhisk.core.database.{ActivationStore, ActivationStoreProvider}
import org.apache.pekko.actor.{ActorSystem, ExtendedActorSystem, Extension, ExtensionId}
import org.slf4j.LoggerFactory

import scala.concurrent.Await
import scala.concurrent.duration._
import scala.util.Try

/** What whisk.spi.ActivationStoreProvider names. */
object ActstoreProvider extends ActivationStoreProvider {
  override def instance(actorSystem: ActorSystem, logging: Logging): ActivationStore =
    new ActstoreActivationStore(SharedStore(actorSystem).records, logging)(actorSystem.dispatcher)
}

private class SharedStore(val records: WhiskStore) extends Extension

/** One store for each actor system, since a lean controller asks again for its built-in invoker. */
private object SharedStore extends ExtensionId[SharedStore] {

  /** As long as OpenWhisk's own shutdown hook waits for the actor system. */
  private val TerminationTimeout = 30.seconds

  // OpenWhisk's Logging goes through the actor system, which has ended when the backlog is drained.
  private val logger = LoggerFactory.getLogger("actstore")

  override def createExtension(system: ExtendedActorSystem): SharedStore = {
    val config = system.settings.config.getConfig("whisk.actstore")
    val drainTimeout = config.getDuration("drain-timeout")
    val records = open(config, cosmosConfig(system.settings.config))
    // A task of CoordinatedShutdown would be cut off after 5 s, and actors that outlive it would
    // still have records to store. The JVM waits for a hook.
    sys.addShutdownHook {
      Try(Await.ready(system.whenTerminated, TerminationTimeout))
      records.shutDown(drainTimeout)
    }
    new SharedStore(records)
  }

  /** What OpenWhisk's own Cosmos DB store would use for activations. */
  private def cosmosConfig(root: Config): Config = {
    def at(path: String) = if (root.hasPath(path)) root.getConfig(path) else ConfigFactory.empty
    at("whisk.cosmosdb.collections.WhiskActivation").withFallback(at("whisk.cosmosdb"))
  }

  private def open(config: Config, cosmos: Config): WhiskStore = {
    val settings = new JavaMap[String, String]
    if (cosmos.hasPath("cluster-id")) settings.put("cluster.id", cosmos.getString("cluster-id"))
    val configured = config.getConfig("settings")
    configured.entrySet.forEach { entry =>
      settings.put(String.join(".", ConfigUtil.splitPath(entry.getKey)), configured.getString(entry.getKey))
    }
    new WhiskStore(connection(config, cosmos), settings, config.getBytes("backlog"), log(_, _))
  }

  private def connection(config: Config, cosmos: Config): String =
    if (config.hasPath("connection")) {
      config.getString("connection")
    } else {
      require(cosmos.hasPath("endpoint"), "actstore needs whisk.actstore.connection, or whisk.cosmosdb")
      s"AccountEndpoint=${cosmos.getString("endpoint")};AccountKey=${cosmos.getString("key")};" +
        s"Database=${cosmos.getString("db")};"
    }

  private def log(level: Level, message: String): Unit = level match {
    case Level.ERROR   => logger.error("[actstore] {}", message)
    case Level.WARNING => logger.warn("[actstore] {}", message)
    case _             => logger.info("[actstore] {}", message)
  }
}
