package org.apache.openwhisk.core.database.actstore.test

import java.time.Instant

import org.apache.openwhisk.common.{Logging, PekkoLogging, TransactionId}
import org.apache.openwhisk.core.WhiskConfig
import org.apache.openwhisk.core.containerpool._
import org.apache.openwhisk.core.controller.Controller
import org.apache.openwhisk.core.database._
import org.apache.openwhisk.core.database.cosmosdb.CosmosDBArtifactStoreProvider
import org.apache.openwhisk.core.database.memory.MemoryArtifactStoreProvider
import org.apache.openwhisk.core.entity.ActivationResponse.ContainerResponse
import org.apache.openwhisk.core.entity._
import org.apache.pekko.actor.ActorSystem
import org.apache.pekko.stream.scaladsl.Source
import org.apache.pekko.util.ByteString
import spray.json._

import scala.concurrent.duration._
import scala.concurrent.{Await, ExecutionContext, Future}
import scala.reflect.{classTag, ClassTag}

/** OpenWhisk's controller, with one user. Takes that user's namespace and key. */
object LoneController {
  def main(arguments: Array[String]): Unit = {
    implicit val system: ActorSystem = ActorSystem("controller")
    implicit val logging: Logging = new PekkoLogging(system.log)
    val key = BasicAuthenticationAuthKey(arguments(1))
    val namespace = WhiskNamespace(Namespace(EntityName(arguments(0)), key.uuid), key)
    val user = WhiskAuth(Subject(arguments(0)), Set(namespace))
    Await.result(WhiskAuthStore.datastore().put(user)(TransactionId.testing), 1.minute)
    Controller.start(Array("0"))
  }
}

/** OpenWhisk's own stores: Cosmos DB for activations, and memory for the rest. */
object StockStores extends ArtifactStoreProvider {
  override def makeStore[D <: DocumentSerializer: ClassTag](useBatching: Boolean)(implicit
    jsonFormat: RootJsonFormat[D],
    docReader: DocumentReader,
    actorSystem: ActorSystem,
    logging: Logging
  ): ArtifactStore[D] =
    if (classTag[D] == classTag[WhiskActivation]) CosmosDBArtifactStoreProvider.makeStore[D](useBatching)
    else MemoryArtifactStoreProvider.makeStore[D](useBatching)
}

/** Runs no code: every action returns its arguments, and logs one line. */
class EchoContainer(name: String)(implicit protected val as: ActorSystem, protected val logging: Logging)
    extends Container {
  override protected val id: ContainerId = ContainerId(name)
  override protected[core] val addr: ContainerAddress = ContainerAddress("127.0.0.1")
  override implicit protected val ec: ExecutionContext = as.dispatcher

  override def resume()(implicit transid: TransactionId): Future[Unit] = Future.unit

  override def logs(limit: ByteSize, waitForSentinel: Boolean)(implicit
    transid: TransactionId
  ): Source[ByteString, Any] =
    Source.single(ByteString(s"""{"time":"${Instant.now}","stream":"stdout","log":"echoed"}"""))

  override protected def callContainer(
    path: String,
    body: JsObject,
    timeout: FiniteDuration,
    maxConcurrent: Int,
    maxResponse: ByteSize,
    truncation: ByteSize,
    retry: Boolean,
    reschedule: Boolean
  )(implicit transid: TransactionId): Future[RunResult] = {
    val reply = if (path == "/run") body.fields("value") else JsObject.empty
    Future.successful(RunResult(Interval.zero, Right(ContainerResponse(200, reply.compactPrint, None))))
  }
}

object EchoContainers extends ContainerFactoryProvider {
  override def instance(
    system: ActorSystem,
    logging: Logging,
    config: WhiskConfig,
    instance: InvokerInstanceId,
    parameters: Map[String, Set[String]]
  ): ContainerFactory = new ContainerFactory {
    override def init(): Unit = ()
    override def cleanup(): Unit = ()
    override def createContainer(
      tid: TransactionId,
      name: String,
      image: ExecManifest.ImageName,
      userProvidedImage: Boolean,
      memory: ByteSize,
      cpuShares: Int,
      cpuLimit: Option[Double]
    )(implicit config: WhiskConfig, logging: Logging): Future[Container] =
      Future.successful(new EchoContainer(name)(system, logging))
  }
}
